"""The table of correspondence methods. Names and titles are available without importing NumPy."""

from typing import NamedTuple


class MethodEntry(NamedTuple):
    """One line of the method registry."""

    title: str
    location: str
    """The `module:class` of its `Method`, in `shapelearn.study.methods`."""
    short_title: str = ""
    """Replaces `title` in a run's title when an objective follows it."""


METHOD_ENTRIES = {
    "gradient": MethodEntry("Minimum description length", "gradient:GradientMethod", short_title="gradient"),
    "template": MethodEntry("Template registration", "template:TemplateMethod"),
    "equal": MethodEntry("Equal spacing", "baselines:EqualSpacingMethod"),
    "manual": MethodEntry("Manual landmarks", "baselines:ManualMethod"),
    "given": MethodEntry("Points as given", "baselines:GivenMethod"),
    "sparse": MethodEntry("Sparse landmarks", "sparse:SparseMethod"),
    "thesis": MethodEntry("Stochastic kernels", "thesis:StochasticKernelMethod"),
    "kernels": MethodEntry("Multi-resolution kernels", "thesis:MultiResolutionKernelMethod"),
    "simplex": MethodEntry("Simplex by level", "thesis:SimplexMethod"),
    "genetic": MethodEntry("Genetic algorithm", "thesis:GeneticMethod"),
    "spharm": MethodEntry("Spherical harmonics", "baselines:SpharmMethod"),
}
METHOD_TITLES = {name: entry.title for name, entry in METHOD_ENTRIES.items()}
DEFAULT_METHOD = "gradient"
CORRESPONDED_INPUT_METHOD = "given"
"""The default for shapes that are already in correspondence. Imported particles are stored as a run of it."""
UNSEGMENTED_INPUT_METHOD = "sparse"
"""The default for images and point sets."""
COMPLEX_SURFACE_METHOD = "template"
"""The default for surfaces that have a handle, or that share no domain."""
