"""The Poisson loss, for counts."""

from rulewright.data import Floats
from rulewright.losses import Loss, Targets, means_of, refuse_rows


class Poisson(Loss):
    """The Poisson loss, for counts. The targets' values are rates, and their weights hold the exposure."""

    link = "log"

    def value(self, targets: Targets, scores: Floats) -> float:
        """Add up predicted rate - observed rate * log(predicted rate)."""
        return float((targets.weights @ (means_of(self.link, scores) - targets.values * scores)).sum())

    def derivatives(self, targets: Targets, scores: Floats) -> tuple[Floats, Floats]:
        """Return the errors of the predicted counts, and those counts."""
        rates = means_of(self.link, scores)
        weights = targets.weights[:, None]
        return weights * (rates - targets.values), weights * rates

    def check(self, targets: Targets) -> None:
        """Refuse a negative count, and a training set without any event."""
        counts = targets.values[:, 0]
        refuse_rows(counts < 0, "The count is negative")
        if not counts.any():
            refuse_rows(counts == 0, "There are no events at all: the count is 0")
