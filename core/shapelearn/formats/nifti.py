"""NIfTI and Analyze volumes and single slices, in the RAS millimetres of their affine."""

import zlib
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.validation import (
    NO_ORIENTATION_WARNING,
    check_file_size,
    make_corrupt_file_error,
    translate_read_errors,
)
from shapelearn.formats.voxel_grids import check_grid, convert_to_millimetres, is_single_slice, squeeze_volume
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import LabelVolume, RasterImage
from shapelearn.shapes.units import get_millimetres_per_unit

_UNIT_NAMES_BY_CODE = {1: "metres", 3: "micrometres"}


def read_image(path: Path) -> LabelVolume | RasterImage:
    import nibabel
    from nibabel.filebasedimages import ImageFileError
    from nibabel.openers import ImageOpener
    from nibabel.spatialimages import HeaderDataError

    try:
        image: Any = nibabel.load(path, mmap=False)
        shape = check_grid(image.shape, image.get_data_dtype())
        data_path = _find_data_file(Path(image.file_map["image"].filename))
        check_file_size(
            data_path, shape, image.get_data_dtype().itemsize, is_compressed=data_path.suffix.lower() == ".gz"
        )
        with ImageOpener(str(data_path)) as file:
            proxy = image.dataobj
            layout = proxy.shape, proxy.dtype, proxy.offset, proxy.slope, proxy.inter
            voxels = np.asarray(type(proxy)(file.fobj, layout, mmap=False)).reshape(shape)
            # gzip checks its checksum only at the end of the file.
            file.read()
        affine, space, warnings = _select_affine(image)
    except (ImageFileError, HeaderDataError) as error:
        raise InvalidShapeError("it is not a NIfTI or Analyze file, or its header is truncated or damaged") from error
    except (EOFError, OSError, ValueError, zlib.error) as error:
        raise make_corrupt_file_error("its voxels cannot all be read") from error
    volume = LabelVolume(voxels, affine, warnings, space)
    return squeeze_volume(convert_to_millimetres(volume, [_get_unit_name(image.header)], per_grid_axis=False))


def has_single_slice(path: Path) -> bool:
    """Test for a 2D grid from the header alone: `nibabel.load` takes milliseconds, and every input is tested."""
    from nibabel import Nifti1Header, Nifti2Header
    from nibabel.openers import ImageOpener

    with translate_read_errors("NIfTI"), ImageOpener(str(path)) as file:
        block = file.read(Nifti2Header.sizeof_hdr)
        # Analyze has its dimensions where NIfTI-1 does.
        header_class = Nifti2Header if Nifti2Header.may_contain_header(block) else Nifti1Header
        header = np.frombuffer(block, header_class.template_dtype, 1)
        dimensions = header["dim"][0] if 0 < header["dim"][0, 0] < 8 else header["dim"][0].byteswap()
        return is_single_slice(dimensions[1 : dimensions[0] + 1].tolist())


def find_pair_header(path: Path) -> Path | None:
    """Return the .hdr file that describes `path`, if `path` is the .img file of a pair."""
    stem, separator, ending = path.name.rpartition(".img" if ".img" in path.name else ".IMG")
    if not separator or ending not in ("", ".gz"):
        return None
    return next(filter(Path.is_file, (path.with_name(stem + suffix) for suffix in (".hdr", ".HDR", ".hdr.gz"))), None)


def _find_data_file(path: Path) -> Path:
    for candidate in path, path.with_name(f"{path.name}.gz"):
        if candidate.is_file():
            return candidate
    raise InvalidShapeError(f"its voxels are in {path.name}, which is missing")


def _get_unit_name(header: Any) -> str:
    if "xyzt_units" in header:
        return _UNIT_NAMES_BY_CODE.get(int(header["xyzt_units"]) % 8, "mm")
    # Analyze writers often leave arbitrary bytes in this field.
    unit_bytes = header["vox_units"].item().rstrip(b". ")
    return unit_bytes.decode() if unit_bytes.isascii() and get_millimetres_per_unit(unit_bytes.decode()) else "mm"


def _select_affine(image: Any) -> tuple[Array, str, tuple[str, ...]]:
    """Return the affine, its space and any warning. A usable sform takes precedence over the qform."""
    header = image.header
    if "sform_code" not in header:
        return np.array(image.affine, float), "", (NO_ORIENTATION_WARNING,)
    if not header["sform_code"] and not header["qform_code"]:
        # NIfTI-1 scales the indices and no more. nibabel also negates x, as for Analyze, which mirrors the shape.
        return np.diag([*map(float, header["pixdim"][1:4]), 1]), "", (NO_ORIENTATION_WARNING,)
    if not header["sform_code"] or not header["qform_code"]:
        return np.array(image.affine, float), "RAS", ()
    sform, qform = header.get_sform(), header.get_qform()
    if not np.isfinite(sform).all() or np.linalg.matrix_rank(sform[:3, :3]) < 3:
        return qform, "RAS", ("its sform is singular, so the qform was used",)
    if np.linalg.det(sform) * np.linalg.det(qform) < 0:
        return sform, "RAS", ("its sform and qform disagree about left and right; the sform was used",)
    corners = np.array(list(product(*((0, extent - 1) for extent in (*image.shape, 1)[:3]), [1])))
    offset = np.linalg.norm(corners @ (sform - qform).T, axis=1).max()
    if offset <= np.linalg.norm(sform[:3, :3], axis=0).min() / 2:
        return sform, "RAS", ()
    offset *= get_millimetres_per_unit(_get_unit_name(header)) or 1
    warning = (
        f"its sform and qform differ by up to {offset:.3g} mm; the sform was used, "
        "and programs based on ITK, such as 3D Slicer, may use the qform"
    )
    return sform, "RAS", (warning,)
