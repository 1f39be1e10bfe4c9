"""The path by which release 1's pickles name their ensemble."""

from rulewright.models.released import PickledEnsemble as Ensemble

__all__ = ["Ensemble"]
