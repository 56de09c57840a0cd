"""What each selectable objective gives the optimisers and the methods text."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from shapelearn.objectives.differentiable import UnquantisedLength, compute_smooth_trace
from shapelearn.objectives.exact import DescriptionLengthObjective, DeterminantObjective, Objective, TraceObjective
from shapelearn.shapes.arrays import Array

ScaleMeasurer = Callable[[], tuple[float, float]]
"""Returns the cohort's pixel size, and its data range in pixels. It aligns the cohort, so call it only if needed."""


class GradientStage(NamedTuple):
    """One stage of the gradient optimiser. None keeps the optimiser's default."""

    function: Callable[[Array, float, Array], float] | None = None
    """Has the signature of `compute_smooth_description_length`."""
    noise: float | None = None


class ObjectiveDefinition(ABC):
    """An objective, with an exact form for derivative-free searches, a differentiable form, or both."""

    has_exact_form = True
    has_gradient = True
    uses_accuracy = False
    """Whether `Settings.accuracy` has an effect."""

    def build_exact_stages(self, accuracy: float, data_range: float) -> list[Objective]:
        """Return the functions that a search minimises in turn. Required if `has_exact_form`."""
        raise NotImplementedError

    def build_gradient_stages(
        self, shape_count: int, accuracy: float, measure_scale: ScaleMeasurer
    ) -> list[GradientStage]:
        """Return the stages that the gradient optimiser minimises in turn. Required if `has_gradient`."""
        raise NotImplementedError

    @abstractmethod
    def describe_objective(self, accuracy: float, is_smoothed: bool) -> str:
        """Return the phrase that follows "by minimising". `is_smoothed` selects the differentiable form."""


class SmoothDefinition(ObjectiveDefinition):
    """The gradient optimiser's default: a smooth approximation of the description length."""

    has_exact_form = False

    def build_gradient_stages(
        self, shape_count: int, accuracy: float, measure_scale: ScaleMeasurer
    ) -> list[GradientStage]:
        return [GradientStage()]

    def describe_objective(self, accuracy: float, is_smoothed: bool) -> str:
        return f"{_describe_length(is_smoothed)} (Davies 2002)"


class TraceDefinition(ObjectiveDefinition):
    """The trace of the covariance (Davies 2002, eq. 6.1)."""

    def build_exact_stages(self, accuracy: float, data_range: float) -> list[Objective]:
        return [TraceObjective()]

    def build_gradient_stages(
        self, shape_count: int, accuracy: float, measure_scale: ScaleMeasurer
    ) -> list[GradientStage]:
        return [GradientStage(compute_smooth_trace)]

    def describe_objective(self, accuracy: float, is_smoothed: bool) -> str:
        return "the trace of the covariance (Davies 2002, eq. 6.1)"


class DeterminantDefinition(ObjectiveDefinition):
    """The determinant of the covariance (Davies 2002, eq. 6.3), with ε = accuracy²."""

    uses_accuracy = True

    def build_exact_stages(self, accuracy: float, data_range: float) -> list[Objective]:
        return [DeterminantObjective(accuracy**2)]

    def build_gradient_stages(
        self, shape_count: int, accuracy: float, measure_scale: ScaleMeasurer
    ) -> list[GradientStage]:
        # The default function is eq. 6.3 minus a constant, so only the noise level changes.
        pixel_size, _ = measure_scale()
        return [GradientStage(noise=accuracy * pixel_size)]

    def describe_objective(self, accuracy: float, is_smoothed: bool) -> str:
        return f"the determinant of the covariance (Davies 2002, eq. 6.3, with √ε = {_describe_accuracy(accuracy)})"


class MdlDefinition(ObjectiveDefinition):
    """The description length averaged over the accuracy Δ (Davies 2002, eq. 6.39)."""

    def build_exact_stages(self, accuracy: float, data_range: float) -> list[Objective]:
        return [DescriptionLengthObjective(data_range)]

    def build_gradient_stages(
        self, shape_count: int, accuracy: float, measure_scale: ScaleMeasurer
    ) -> list[GradientStage]:
        return [GradientStage(UnquantisedLength.from_shape_count(shape_count, *measure_scale()))]

    def describe_objective(self, accuracy: float, is_smoothed: bool) -> str:
        return f"{_describe_length(is_smoothed)} (Davies 2002, eq. 6.39)"


class FixedAccuracyMdlDefinition(ObjectiveDefinition):
    """The description length at one accuracy Δ (Davies 2002, eq. 6.32), which is not differentiable."""

    has_gradient = False
    uses_accuracy = True

    def build_exact_stages(self, accuracy: float, data_range: float) -> list[Objective]:
        return [DescriptionLengthObjective(data_range, accuracy)]

    def describe_objective(self, accuracy: float, is_smoothed: bool) -> str:
        return f"{_describe_length(is_smoothed)} (Davies 2002, eq. 6.32, with Δ = {_describe_accuracy(accuracy)})"


class StagedDefinition(ObjectiveDefinition):
    """The determinant, and then the description length (Davies 2002, §6.3)."""

    uses_accuracy = True
    _stages = DeterminantDefinition(), MdlDefinition()

    def build_exact_stages(self, accuracy: float, data_range: float) -> list[Objective]:
        return [stage for definition in self._stages for stage in definition.build_exact_stages(accuracy, data_range)]

    def build_gradient_stages(
        self, shape_count: int, accuracy: float, measure_scale: ScaleMeasurer
    ) -> list[GradientStage]:
        return [
            stage
            for definition in self._stages
            for stage in definition.build_gradient_stages(shape_count, accuracy, measure_scale)
        ]

    def describe_objective(self, accuracy: float, is_smoothed: bool) -> str:
        determinant = DeterminantDefinition().describe_objective(accuracy, is_smoothed)
        return f"{determinant} and then {_describe_length(is_smoothed)} (eq. 6.39)"


def _describe_length(is_smoothed: bool) -> str:
    return "a smooth form of the model's description length" if is_smoothed else "the model's description length"


def _describe_accuracy(accuracy: float) -> str:
    return f"{accuracy:g}/200 of the shapes' size"
