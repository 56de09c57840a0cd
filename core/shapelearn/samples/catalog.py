"""The names and descriptions of the samples, which menus and help text list without importing NumPy."""

SAMPLES = {
    "bumps": "Boxes with a bump that slides along the top: closed outlines with one mode",
    "hands": "Hands that vary in the spread and length of their fingers: open outlines",
    "organs": "Kidney-like organs that vary in length, bend, taper and hilum: contour stacks",
    "knees": "Grey-level volumes of four bones that flex and vary in width: for the sparse method",
    "clouds": "A torus and a sphere that meet and part: point sets with one mode",
}
