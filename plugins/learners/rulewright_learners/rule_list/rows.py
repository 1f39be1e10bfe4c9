"""The targets of the rows on which a list is searched."""

import numpy as np

from rulewright.data import Floats
from rulewright_engine.selection import TrainingSet


class RowTargets:
    """The classes of the training rows, in the form that the kernels take.

    A number counts as two classes, low and high. The share of the high one runs from 0 at the least target to 1 at
    the greatest, so that a rule's risk stands for its mean.

    Parameters
    ----------
    training : TrainingSet
        The rows.
    class_weights : ndarray of shape (n_classes,)
        A factor on the weights of each class.
    n_soft_classes : int, default=0
        How many of its likeliest classes a row with soft targets keeps. With 0, soft targets are ignored:
        only the real rows count, each with its label.

    Attributes
    ----------
    labels, weights : ndarray of shape (n_rows, n_entries)
        Each row's classes, and its weight in each. The rows that a pinned rule decides weigh nothing.
    totals : ndarray of shape (n_rows,)
        Each row's whole weight.
    span : float
        For a number, the distance from the least target to the greatest. Otherwise it is 1.
    """

    def __init__(self, training: TrainingSet, class_weights: Floats, n_soft_classes: int = 0) -> None:
        problem = training.problem
        is_soft = training.has_soft_targets and n_soft_classes
        row_weights = training.weights
        if not is_soft:
            row_weights = np.zeros(len(training.examples))
            row_weights[: len(problem.sample)] = problem.sample.case_weights
        self.span = 1.0
        if not problem.sample.n_classes:
            numbers = problem.targets(training.examples).values
            self.span = float(np.ptp(numbers)) or 1.0
            high_shares = ((training.targets.values if is_soft else numbers) - numbers.min()) / self.span
            shares = np.hstack([1 - high_shares, high_shares]).clip(0, 1)
            labels = np.broadcast_to(np.arange(2), shares.shape)
        elif is_soft:
            shares = training.targets.values
            if problem.positive is not None:
                shares = np.where(np.arange(2) == problem.positive, shares, 1 - shares)
            labels = np.argsort(-shares * class_weights, kind="stable")[:, :n_soft_classes]
            shares = np.take_along_axis(shares, labels, axis=1)
        else:
            labels = training.examples.labels[:, None]
            shares = np.ones(labels.shape)
        weights = shares * row_weights[:, None] * class_weights[labels]
        for rule in problem.fitting.pinned:
            weights[training.covers(rule.conditions)] = 0
        self.training = training
        self._n_classes = len(class_weights)
        self.labels = np.ascontiguousarray(labels, np.uint32)
        self.weights = np.ascontiguousarray(weights)
        self.totals: Floats = np.einsum("ij->i", self.weights)

    def of_class(self, label: int) -> Floats:
        """Give each row's weight in one class."""
        return np.asarray(np.einsum("ij,ij->i", self.weights, self.labels == label))

    def class_totals(self) -> Floats:
        """Give the weight of each class."""
        return np.asarray(np.bincount(self.labels.ravel(), self.weights.ravel(), self._n_classes), np.float64)

    def total_by_row(self, unit_values: Floats) -> Floats:
        """Add up `unit_values[row, entry]`, each times its weight."""
        return np.asarray(np.einsum("ij,ij->i", unit_values, self.weights))
