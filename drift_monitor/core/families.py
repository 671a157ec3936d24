"""Families: how a target is distributed about the mean that a linear function gives."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from drift_monitor.core.arrays import Vector


class Family(ABC):
    """The link and the variance of a generalised linear model. Vectors have a value per row."""

    name: ClassVar[str]

    @abstractmethod
    def mean(self, linear: Vector) -> Vector:
        """Return μ for the linear predictor η: the inverse of the link."""

    @abstractmethod
    def starting_mean(self, y: Vector) -> Vector:
        """Return the μ from which the first step of the fit is taken."""

    @abstractmethod
    def working(self, y: Vector, mean: Vector) -> tuple[Vector, Vector]:
        """Return the response z and the weights w of one least squares step from μ.

        z = η + (y − μ) dη/dμ, and w = (dμ/dη)² / V(μ).
        """

    @abstractmethod
    def residuals(self, y: Vector, mean: Vector) -> Vector:
        """Return the residuals that the sandwich, the noise model and the metrics read."""


class Gaussian(Family):
    """The identity link and V(μ) = 1. Neither z nor w depends on μ, so one step is the fit."""

    name = "gaussian"

    def mean(self, linear: Vector) -> Vector:
        return linear

    def starting_mean(self, y: Vector) -> Vector:
        return y

    def working(self, y: Vector, mean: Vector) -> tuple[Vector, Vector]:
        return y, np.ones(len(y))

    def residuals(self, y: Vector, mean: Vector) -> Vector:
        return y - mean


GAUSSIAN = Gaussian()
