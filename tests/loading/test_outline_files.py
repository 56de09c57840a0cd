import numpy as np
import pydicom
import pytest
import pyvista
import roifile
from openpyxl import Workbook
from PIL import Image
from scipy.io import savemat

from input_files import catch_question, load_inputs, load_shapes
from shapelearn.formats.meshes import write_mesh
from synthetic_shapes import make_circle, make_ring, make_sphere_mesh

OUTLINES = {name: make_circle(12, radius).round(4) * [1, 0.5] for name, radius in (("ann", 3), ("bob", 4), ("cy", 5))}
LONG_ROWS = [["ID", "group", "point", "X", "Y"]] + [
    [name, "b" if name == "cy" else "a", k + 1, *points[k].tolist()]
    for k in np.random.default_rng(0).permutation(12).tolist()
    for name, points in OUTLINES.items()
]
BY_ROW = [["specimen", *(f"{axis}{k}" for axis in "xy" for k in range(1, 13))]] + [
    [name, *points.T.ravel().tolist()] for name, points in OUTLINES.items()
]
BY_COLUMN = [[f"{name}_{axis}" for name in OUTLINES for axis in "xy"], *np.hstack([*OUTLINES.values()]).tolist()]


def write_rows(path, rows):
    if path.suffix == ".xlsx":
        workbook = Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(path)
    else:
        path.write_text("A title\n" + "\n".join(";".join(map(str, row)).replace(".", ",") for row in rows))
    return path


def assert_outlines(curves, names=OUTLINES):
    assert list(curves) == list(names)
    np.testing.assert_allclose([curve.points for curve in curves.values()], [*OUTLINES.values()], atol=1e-12)


def render_disc(radius=20.3, centre=(31.4, 28.7), supersampling=1):
    y, x = (np.mgrid[: 64 * supersampling, : 64 * supersampling] + 0.5) / supersampling - 0.5
    inside = np.hypot(x - centre[0], y - centre[1]) < radius
    return (255 * inside.reshape(64, supersampling, 64, supersampling).mean(axis=(1, 3))).astype(np.uint8)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("rows", [LONG_ROWS, BY_ROW, BY_COLUMN])
def test_table_layouts_yield_same_outlines(tmp_path, rows, suffix):
    write_rows(tmp_path / f"all{suffix}", rows)
    write_rows(tmp_path / "groups.csv", [["name", "age"], ["ann", 3], ["bob", 9], ["cy", 4]])
    assert_outlines(load_shapes(tmp_path))
    assert load_inputs(tmp_path).skipped == ()


def test_totals_row_is_not_a_shape(tmp_path):
    assert_outlines(load_shapes(write_rows(tmp_path / "all.csv", [*BY_ROW, ["Total", *BY_ROW[1][1:]]])))


def test_long_table_provides_group_column(tmp_path):
    assert load_inputs(write_rows(tmp_path / "all.csv", LONG_ROWS)).columns == {
        "group": {"ann": "a", "bob": "a", "cy": "b"}
    }


def test_ambiguous_tables_raise_question(tmp_path):
    wide = write_rows(tmp_path / "wide.csv", [row[1:] for row in BY_ROW])
    assert catch_question(wide).option == "layout"
    assert_outlines(load_shapes(wide, layout="rows"), "123")
    long = write_rows(
        tmp_path / "long.csv",
        [["x", "y", "k"], *([*point, name] for name, points in OUTLINES.items() for point in points.tolist())],
    )
    assert_outlines(load_shapes(long, id_column=catch_question(long).choices[0].value))


def test_scale_table_is_applied_and_unscaled_shapes_raise_question(tmp_path):
    path = write_rows(tmp_path / "all.csv", BY_ROW)
    table = str(
        write_rows(tmp_path / "sizes.csv", [["name", "age", "mm"], ["ann", 30, 0.5], ["bob", 40, 2], ["cy", 9]])
    )
    assert catch_question(path, scale_table=table).option == "scale_column"
    assert catch_question(path, scale_table=table, scale_column="mm").option == "unscaled"
    curves = load_shapes(path, scale_table=table, scale_column="mm", unscaled="skip")
    assert {name: curve.points[0, 0] for name, curve in curves.items()} == {"ann": 1.5, "bob": 8}


def test_arrays_load_in_either_axis_order(tmp_path):
    stack = np.array([*OUTLINES.values()])
    np.save(tmp_path / "a.npy", stack)
    savemat(tmp_path / "a.mat", {"outlines": stack.transpose(1, 2, 0), "count": 3})
    for name in "a.npy", "a.mat":
        assert_outlines(load_shapes(tmp_path / name), "123")


@pytest.mark.parametrize("suffix", [".vtk", ".vtp"])
def test_shuffled_vtk_line_segments_are_chained(tmp_path, suffix):
    order = np.random.default_rng(0).permutation(40)
    inverse_order = np.argsort(order)
    lines = np.c_[np.full(40, 2), inverse_order, np.roll(inverse_order, 1)][order]
    pyvista.PolyData(make_ring(0)[order], lines=lines).save(tmp_path / f"a{suffix}")
    (curve,) = load_shapes(tmp_path).values()
    assert curve.closed
    assert curve.length == pytest.approx(800 * np.sin(np.pi / 40))


def test_svg_path_is_selected_and_transformed(tmp_path):
    body = '<g transform="translate(5,7) scale(2)"><circle id="leaf" r="10"/></g><path id="bar" d="M0 0h9v1z"/>'
    (tmp_path / "a.svg").write_text(f'<svg xmlns="http://www.w3.org/2000/svg">{body}</svg>')
    (curve,) = load_shapes(tmp_path, structures=catch_question(tmp_path).choices[0].value).values()
    assert np.linalg.norm(curve.points - [5, 7], axis=1) == pytest.approx(20)


def test_asf_file_uses_its_image_size(tmp_path):
    rows = "".join(f"0 0 {x} {y} {k} 0 {(k + 1) % 3}\n" for k, (x, y) in enumerate([(0, 0), (0.5, 0), (1, 1)]))
    (tmp_path / "a.asf").write_text(f"3\n{rows}a.bmp\n")
    assert catch_question(tmp_path).option == "image_aspect"
    Image.new("L", (80, 60)).save(tmp_path / "a.bmp")
    assert load_shapes(tmp_path)["a"].points.tolist() == [[0, 0], [40, 0], [80, 60]]


@pytest.mark.parametrize(
    ("pixels", "max_error"),
    [(render_disc(), 0.4), (255 - render_disc(supersampling=8), 1 / 8), (render_disc() // 255, 0.4)],
)
def test_masks_and_silhouettes_are_traced_to_within_a_pixel(tmp_path, pixels, max_error):
    Image.fromarray(pixels).save(tmp_path / "a.png")
    write_rows(tmp_path / "groups.csv", [["name", "age"], ["a", 3]])
    errors = np.linalg.norm(load_shapes(tmp_path)["a"].points - [31.4, 28.7], axis=1) - 20.3
    assert abs(errors).max() < max_error
    assert abs(errors.mean()) < 0.05


def test_mask_with_several_labels_raises_question(tmp_path):
    Image.fromarray(render_disc() // 255 + render_disc(9) // 255).save(tmp_path / "a.png")
    assert catch_question(tmp_path).option == "labels"
    assert abs(load_shapes(tmp_path, labels=(2,))["a"].signed_area) == pytest.approx(81 * np.pi, rel=0.02)


def test_roiset_on_several_slices_is_a_stack(tmp_path):
    rois = [roifile.ImagejRoi.frompoints(make_circle() + 50, name=f"r{z}", position=z) for z in (4, 1, 2)]
    roifile.roiwrite(tmp_path / "ann.zip", rois)
    assert [catch_question(tmp_path).option, catch_question(tmp_path, slice_files=True).option] == [
        "slice_files",
        "slice_spacing",
    ]
    assert [contour[0, 2] for contour in load_inputs(tmp_path, slice_spacing=5).subjects[0].contours] == pytest.approx(
        [5, 10, 20]
    )


def make_dataset(**fields):
    dataset = pydicom.Dataset()
    dataset.update(fields)
    return dataset


def test_structure_is_matched_by_alternative_names(tmp_path):
    for file, names in ("a", ["Body", "Heart"]), ("b", ["HEART", "Body"]), ("c", ["Body", "Coeur"]):
        stacks = [[make_ring(z, radius=30 if name == "Body" else 10).round(3) for z in (0, 8, 4)] for name in names]
        contours = [
            [
                make_dataset(ContourGeometricType="CLOSED_PLANAR", ContourData=contour.ravel().tolist())
                for contour in stack
            ]
            for stack in stacks
        ]
        make_dataset(
            Modality="RTSTRUCT",
            PatientName="Secret",
            StructureSetROISequence=[make_dataset(ROINumber=k, ROIName=name) for k, name in enumerate(names)],
            ROIContourSequence=[
                make_dataset(ReferencedROINumber=k, ContourSequence=sequence) for k, sequence in enumerate(contours)
            ],
            RTROIObservationsSequence=[],
        ).save_as(tmp_path / f"{file}.dcm", implicit_vr=True)
    make_dataset(Modality="CT").save_as(tmp_path / "slice.dcm", implicit_vr=True)
    _, other_name, skip = sorted(
        catch_question(tmp_path, structures=("Heart",)).choices, key=lambda choice: choice.description
    )
    cohort = load_inputs(tmp_path, structures=other_name.value)
    assert ([round(subject.shape.vertices[:, 0].max()) for subject in cohort.subjects], cohort.skipped) == (
        [10] * 3,
        (),
    )
    assert "Secret" not in repr(cohort)
    assert [entry.name for entry in load_inputs(tmp_path, structures=skip.value).skipped] == ["c"]


@pytest.mark.parametrize("shape", ["a.csv", "a.ply"])
def test_auxiliary_files_are_ignored(tmp_path, shape):
    directory = tmp_path / "côté gauche"
    directory.mkdir()
    write_rows(directory / shape, make_circle().tolist()) if shape == "a.csv" else write_mesh(
        directory / shape, **vars(make_sphere_mesh())
    )
    Image.fromarray(render_disc()).save(directory / "preview.png")
    np.save(directory / "mean.npy", make_circle())
    write_rows(directory / "groups.xlsx", [["name", "age", "mass"], ["a", 1, 2], ["b", 5, 3], ["c", 2, 9]])
    for name in "a.regions", ".DS_Store", "a.json", "backup.zip", "a.nrrd", "a.particles", "a.tps":
        (directory / name).write_text("1 2\n")
    cohort = load_inputs(directory)
    assert ([subject.name for subject in cohort.subjects], cohort.skipped) == (["a"], ())
