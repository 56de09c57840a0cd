"""The report's methods section."""

from collections.abc import Sequence
from importlib.metadata import version

from shapelearn.analysis.result import AnalysisResult, format_count
from shapelearn.study.study import Study

_MODEL_REFERENCES = {
    "Davies 2002": "Davies RH (2002). Learning Shape: Optimal Models for Analysing Natural Variability. Thesis, "
    "University of Manchester.",
    "Langs et al. 2007": "Langs G, Donner R, Peloschek P, Bischof H (2007). Robust autonomous model learning from 2D "
    "and 3D data sets. MICCAI 2007, Part I, LNCS 4791, 968–976.",
}


def build_methods_section(study: Study, results: Sequence[AnalysisResult]) -> tuple[list[str], list[str]]:
    """Return a paragraph on the model and on each of `results`, and the references that they cite."""
    paragraphs = [_describe_model(study), *(result.build_methods_text() for result in results)]
    references = dict(_MODEL_REFERENCES)
    for result in results:
        references |= result.references
    text = "\n".join(paragraphs)
    return paragraphs, [reference for citation, reference in sorted(references.items()) if citation in text]


def _describe_model(study: Study) -> str:
    config, result = study.get_run_config(), study.result()
    procedure = study.method.describe_procedure(config, study.dim, study.runs)
    sentences = [
        f"A statistical shape model of {len(result.names)} {study.kind}s was built with shapelearn "
        f"{version('shapelearn')}. On each, {result.points.shape[1]:,} corresponding points were found {procedure}."
    ]
    if not result.has_cells:
        imputed_fraction = sum(result.imputed_shares.values()) / len(result.names)
        sentences.append(f"{imputed_fraction:.0%} of them were imputed; tests treat those as missing.")
    elif config.landmarks:
        sentences.append(f"The correspondence was guided by {len(config.landmarks)} landmarks.")
    if config.cuts:
        sentences.append(f"Each surface was first cut with {format_count(len(config.cuts[0][1]), 'plane')}.")
    if study.parts:
        pose = "kept" if config.relative_pose else "removed"
        sentences.append(f"The parts ({', '.join(study.parts)}) had their relative pose {pose}.")
    weighting = f"by the {'length' if study.dim == 2 else 'area'} that it represents" if result.has_cells else "equally"
    size = "removed" if study.removes_size else "kept"
    sentences.append(
        f"Shapes were aligned by generalised Procrustes analysis with size {size}, and modes were found by "
        f"principal component analysis, each point weighted {weighting}."
    )
    return " ".join(sentences)
