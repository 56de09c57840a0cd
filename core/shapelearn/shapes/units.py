"""Length units as files spell them. The engine converts every stated unit to millimetres."""

_SPELLINGS = {
    1e-6: "nm nanometre nanometer",
    1e-3: "um μm micron micrometre micrometer",
    1.0: "mm millimetre millimeter",
    10.0: "cm centimetre centimeter",
    25.4: "in inch inches",
    304.8: "ft foot feet",
    1e3: "m metre meter",
}
_MILLIMETRES_PER_UNIT = {name: factor for factor, names in _SPELLINGS.items() for name in names.split()}


def get_millimetres_per_unit(unit_name: str) -> float | None:
    """Return the length of one `unit_name` in millimetres, or None if it is not a length unit."""
    # casefold maps the micro sign to the Greek mu.
    name = unit_name.strip().casefold()
    return _MILLIMETRES_PER_UNIT.get(name.removesuffix("s") if len(name) > 4 and name != "inches" else name)
