"""Measure each reader's CPU time on a typical file and on one ten times as large.

python benchmarks/reading.py [SUFFIX...]
"""

import sys
import tempfile
import time
import zlib
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pydicom
import pyvista
import roifile
import tifffile
from PIL import Image
from scipy.io import savemat

from shapelearn.formats import markups, morphologika, shapeworks, statismo, tps
from shapelearn.formats.meshes import MESH_SUFFIXES, write_mesh
from shapelearn.formats.registry import read_file
from shapelearn.formats.text_lines import format_point_lines
from shapelearn.formats.workbooks import write_workbook
from shapelearn.shapes.file_contents import number_landmarks


def make_ring(count: int, dim: int = 2) -> np.ndarray:
    angles = np.linspace(0, 6.28, count)
    return 100 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])[:, :dim] + 200


def write_outlines(directory: Path, size_factor: int) -> None:
    points, outlines = make_ring(1000 * size_factor), {f"s{k}": make_ring(100) for k in range(50 * size_factor)}
    rows, count = format_point_lines(points), len(points)
    texts = {
        "csv": "x,y\n" + rows.replace(" ", ","),
        "pts": f"version: 1\nn_points: {count}\n{{\n{rows}}}",
        "nts": f"1 {len(outlines)} 200 0\n" + "".join(map(format_point_lines, outlines.values())),
        "asf": f"{count}\n" + "".join(f"0 0 {x} {y} {k} 0 0\n" for k, (x, y) in enumerate(points)),
        "svg": f'<svg xmlns="http://www.w3.org/2000/svg"><path d="M{rows}z"/></svg>',
        "particles": rows,
    }
    for suffix, text in texts.items():
        (directory / f"a.{suffix}").write_text(text)
    tps.write_landmarks(directory / "a.tps", outlines, True)
    morphologika.write_landmarks(directory / "morphologika.txt", outlines)
    write_workbook(directory / "a.xlsx", {"a": (["x", "y"], points.tolist())})
    np.save(directory / "a.npy", list(outlines.values()))
    savemat(directory / "a.mat", {"a": list(outlines.values())})
    roifile.roiwrite(directory / "a.roi", roifile.ImagejRoi.frompoints(points))
    roifile.roiwrite(
        directory / "a.zip", [roifile.ImagejRoi.frompoints(outline, name=name) for name, outline in outlines.items()]
    )
    pyvista.lines_from_points(make_ring(count, 3)).save(directory / "lines.vtk")
    markups.write_slicer_json(directory / "a.mrk.json", number_landmarks(points), "")
    markups.write_fcsv(directory / "a.fcsv", number_landmarks(points), "")
    shapeworks.write_project(directory / "a.swproj", [{"name": name, "shape_1": f"{name}.ply"} for name in outlines])
    Image.fromarray(np.tri(1000 * size_factor, 1000, dtype=np.uint8)).save(directory / "a.png")


def write_structure_set(path: Path, size_factor: int) -> None:
    def make_dataset(**fields: object) -> pydicom.Dataset:
        dataset = pydicom.Dataset()
        dataset.update(fields)
        return dataset

    points = make_ring(200, 3).round(2).ravel().tolist()
    contours = [make_dataset(ContourGeometricType="CLOSED_PLANAR", ContourData=points)] * 100 * size_factor
    make_dataset(
        Modality="RTSTRUCT",
        StructureSetROISequence=[make_dataset(ROINumber=1, ROIName="a")],
        ROIContourSequence=[make_dataset(ReferencedROINumber=1, ContourSequence=contours)],
        RTROIObservationsSequence=[],
    ).save_as(path, implicit_vr=True)


def write_meshes(directory: Path, size_factor: int) -> None:
    mesh = pyvista.Sphere(theta_resolution=100 * size_factor, phi_resolution=100)
    points, faces = np.array(mesh.points), mesh.regular_faces.astype(np.int32)
    for suffix in MESH_SUFFIXES:
        write_mesh(directory / f"a{suffix}", points, faces)
    mesh.cast_to_unstructured_grid().save(directory / "a.vtu")
    counts, rows = f"{len(points)} {len(faces)}", format_point_lines(points)
    (directory / "a.off").write_text(f"OFF\n{counts} 0\n{rows}{format_point_lines(np.insert(faces, 0, 3, axis=1))}")
    (directory / "a.byu").write_text(
        f"1 {counts} 0\n1 {len(faces)}\n{rows}{format_point_lines((faces + 1) * [1, 1, -1])}"
    )
    nibabel.freesurfer.write_geometry(directory / "lh.pial", points, faces)
    arrays = [nibabel.gifti.GiftiDataArray(*arguments) for arguments in ((points, "pointset"), (faces, "triangle"))]
    nibabel.GiftiImage(darrays=arrays).to_filename(directory / "a.gii")
    statismo.write_hdf5(
        directory / "a.h5",
        mean=points,
        cells=faces,
        basis=np.ones((points.size, 20)),
        variances=np.ones(20),
        scores=np.ones((21, 20)),
        extras={},
    )


def write_volumes(directory: Path, size_factor: int) -> None:
    voxels = np.repeat(np.tri(256, dtype=np.uint8)[..., None], 64 * size_factor, axis=2)
    nibabel.Nifti1Image(voxels, np.eye(4)).to_filename(directory / "a.nii.gz")
    nibabel.MGHImage(voxels, np.eye(4)).to_filename(directory / "a.mgz")
    nrrd.write(str(directory / "a.nrrd"), voxels, {"spacings": [1, 1, 1]}, compression_level=1)
    header = (
        f"DimSize = 256 256 {64 * size_factor}\nCompressedData = True\n"
        "ElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    )
    (directory / "a.mha").write_bytes(header.encode() + zlib.compress(voxels.tobytes("F"), 1))
    tifffile.imwrite(directory / "a.tif", voxels.T, compression="zlib")


def measure_read_seconds(path: Path) -> float:
    start = time.process_time()
    read_file(path)
    return time.process_time() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as typical_directory, tempfile.TemporaryDirectory() as large_directory:
        for directory, size_factor in ((Path(typical_directory), 1), (Path(large_directory), 10)):
            for write in (write_outlines, write_meshes, write_volumes):
                write(directory, size_factor)
            write_structure_set(directory / "a.dcm", size_factor)
        print("| File | Typical, ms | Ten times as large, ms | Ratio |\n|---|---|---|---|")
        for path in sorted(Path(typical_directory).iterdir()):
            if path.name.endswith(tuple(sys.argv[1:]) or ""):
                typical_seconds, large_seconds = (
                    min(measure_read_seconds(Path(root, path.name)) for _ in range(3))
                    for root in (typical_directory, large_directory)
                )
                print(
                    f"| `{path.name.removeprefix('a')}` | {1e3 * typical_seconds:.1f} | {1e3 * large_seconds:.1f} "
                    f"| {large_seconds / typical_seconds:.1f} |"
                )


if __name__ == "__main__":
    main()
