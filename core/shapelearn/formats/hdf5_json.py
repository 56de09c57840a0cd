"""The HDF5/JSON encoding of an HDF5 file, limited to the hard links and data types that Scalismo uses."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5

import numpy as np

from shapelearn.formats.text_lines import read_utf8_text
from shapelearn.formats.validation import NoShapeError, check_unpacked_size

_STRING_TYPE = {
    "class": "H5T_STRING",
    "charSet": "H5T_CSET_UTF8",
    "strPad": "H5T_STR_NULLPAD",
    "length": "H5T_VARIABLE",
}


def read_datasets(path: Path) -> dict[str, Any]:
    """Return each dataset's value by its HDF5 path, which has no leading slash."""
    check_unpacked_size(path.stat().st_size)
    document = json.loads(read_utf8_text(path))
    if not isinstance(document, dict) or "root" not in document:
        raise NoShapeError("it is JSON with no HDF5 root group")
    datasets, unvisited_groups = {}, dict(document["groups"])
    stack = [("", unvisited_groups.pop(document["root"]))]
    while stack:
        prefix, group = stack.pop()
        for link in group.get("links", ()):
            if link.get("collection") == "datasets":
                datasets[prefix + link["title"]] = document["datasets"][link["id"]].get("value")
            elif link.get("id") in unvisited_groups:
                stack.append((f"{prefix}{link['title']}/", unvisited_groups.pop(link["id"])))
    return datasets


def write_datasets(
    path: Path, datasets: Mapping[str, Any], empty_groups: Iterable[str], attributes: Mapping[str, Mapping[str, str]]
) -> None:
    """Write `datasets` by HDF5 path. `attributes` maps the path of a group to its string attributes."""
    collections: dict[str, dict[str, Any]] = {"groups": {}, "datasets": {}}

    def add_object(collection: str, name: str, content: dict[str, Any]) -> None:
        collections[collection][_make_id(name)] = content | {"alias": [f"/{name}"]}
        if name:
            parent, _, title = name.rpartition("/")
            link = {"class": "H5L_TYPE_HARD", "collection": collection, "title": title, "id": _make_id(name)}
            ensure_group(parent)["links"].append(link)

    def ensure_group(name: str) -> dict[str, Any]:
        if _make_id(name) not in collections["groups"]:
            encoded = [{"name": key, **_encode_value(text)} for key, text in attributes.get(name, {}).items()]
            add_object("groups", name, {"attributes": encoded, "links": []})
        return collections["groups"][_make_id(name)]

    for name, value in datasets.items():
        add_object("datasets", name, _encode_value(value))
    for name in empty_groups:
        ensure_group(name)
    document = {"apiVersion": "1.0.0", "root": _make_id(""), **collections}
    path.write_text(json.dumps(document, separators=(",", ":"), allow_nan=False), encoding="ascii")


def _make_id(name: str) -> str:
    return str(uuid5(NAMESPACE_URL, name))


def _encode_value(value: Any) -> dict[str, Any]:
    array = np.asarray(value)
    shape = {"class": "H5S_SIMPLE", "dims": array.shape} if array.ndim else {"class": "H5S_SCALAR"}
    if array.dtype.kind == "U":
        data_type = _STRING_TYPE
    elif array.dtype.kind == "f":
        data_type = {"class": "H5T_FLOAT", "base": f"H5T_IEEE_F{8 * array.itemsize}LE"}
        # JSON has no NaN.
        array = np.where(np.isfinite(array), array.astype(object), np.array(None))
    else:
        data_type = {"class": "H5T_INTEGER", "base": "H5T_STD_I32LE"}
    return {"shape": shape, "type": data_type, "value": array.tolist()}
