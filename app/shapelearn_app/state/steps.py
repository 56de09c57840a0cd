"""The identifiers of the steps, and their display text."""

from enum import Enum, auto


class Step(Enum):
    """A step of the workflow. Each has one page."""

    DATA = auto()
    CUT = auto()
    PARAMETERISATION = auto()
    LANDMARKS = auto()
    OPTIMISE = auto()
    EXPLORE = auto()
    CHECK = auto()
    ANALYSE = auto()
    EXPORT = auto()

    @property
    def title(self) -> str:
        return self.name.capitalize()

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


LISTED_STEPS = tuple(step for step in Step if step is not Step.CUT)
"""The rows of the step list. The Cut page is opened from the Data page."""

_DESCRIPTIONS = {
    Step.DATA: "Inspect the shapes and their repairs, assign groups, and select which are included.",
    Step.CUT: "Cut the surfaces with planes.",
    Step.PARAMETERISATION: "The map from each shape to a common domain, such as a sphere or a circle.",
    Step.LANDMARKS: "Optional: points that are known to correspond.",
    Step.OPTIMISE: "Find the correspondence by minimising the description length of the model.",
    Step.EXPLORE: "The mean shape and its modes of variation.",
    Step.CHECK: "The subjects, sorted by outlier score.",
    Step.ANALYSE: "Evaluate the model, compare groups, fit new shapes, and write a report.",
    Step.EXPORT: "Export points, shapes and scores for other programs.",
}
