"""The statistical shape model."""

from shapelearn.model.shape_model import ShapeModel, learn_model

__all__ = ["ShapeModel", "learn_model"]
