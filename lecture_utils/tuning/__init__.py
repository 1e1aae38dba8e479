"""Choose a filter from a simulator alone, and see what an ε of your own costs in bias."""

from ..inference.automatic.report import Tuning
from ..inference.automatic.tuner import tune
from .sensitivity import Sensitivity, vary_epsilon

__all__ = ["Sensitivity", "Tuning", "tune", "vary_epsilon"]
