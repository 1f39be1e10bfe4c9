"""The base of a learner that selects a list for classes. It gives the rules their labels or risks."""

from typing import Any, cast

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.data.targets import class_index
from rulewright.data.values import match_values
from rulewright.errors import ConfigError, first_few
from rulewright.estimator import ListClassifier
from rulewright.models import Predictor
from rulewright_engine.calibration import Calibrator, UncalibratedRules
from rulewright_engine.monitoring.significance import TOO_FEW_ROWS
from rulewright_engine.selection import Problem, Selection
from rulewright_learners.rule_list.base import FirstMatchSelector, in_former_order, means_by_rule
from rulewright_outcomes.classes.decision_list import DecisionList
from rulewright_outcomes.classes.precision import for_class


class ListSelector(FirstMatchSelector, ListClassifier):
    """The base of a learner that only has to choose the rules of a list, and their order.

    The base reads the table, consults the teacher, puts the pinned rules on top, gives each rule its label or risk
    and its expected precision, and adds the default rule. The fitted model prints, saves and exports like ours.

    A subclass must provide:

    - `learner_name`, the name under which it is registered.
    - A constructor that stores each of its parameters under the same name. It may take any of the parameters of
      `RuleListClassifier` but `rule_cost`, and they then have the meaning that is described there. For those that
      it leaves out, the defaults of this class and of its bases hold.
    - `_select(training)`, which gets a `TrainingSet` and returns the bodies of the learned rules in their order.
      A body is a tuple of conditions. The pinned rules and the default are not among them. `training.propose`
      gives candidates that keep to the user's constraints and to `max_conditions`; to keep to `max_rules` and
      `min_support` is up to `_select`. It is called several times in one fit: on the labels, on the teacher's soft
      targets, and on parts of the rows, to measure how much its choice flatters the rules.

    Attributes
    ----------
    objective : {"auto", "accuracy", "probability"}, default="auto"
        With two classes the rules state risks, unless this is "accuracy".
    class_weight : "balanced", dict or None, default=None
        What an error on each class costs when the rules get their labels.

    See Also
    --------
    RuleListClassifier : Our own subclass, whose fitted attributes every subclass has.
    """

    objective: str = "auto"
    class_weight: Any = None

    def with_counted_evidence(self, counted: Predictor, tested: Predictor) -> Predictor:
        fitted = cast(DecisionList, super().with_counted_evidence(counted, tested))
        if fitted.risks is None:
            return fitted
        rules, former = (
            [for_class(rule, fitted.positive) for rule in each.listed_rules()]
            for each in (fitted, self.model_.predictor)
        )
        rules = in_former_order(rules, former, self.monotonic_cst is not None)
        risks = [rule.expected for rule in rules]
        negative = fitted.classes[1 - fitted.classes.index(fitted.positive)]
        for index, rule in enumerate(fitted.listed_rules()):
            by_risk = fitted.positive if risks[index] > fitted.cutoff else negative
            is_fixed = rule.pinned and index not in fitted.labelled_by_risk
            rules[index] = for_class(rules[index], rule.label if is_fixed else by_risk)
        return attrs.evolve(fitted.with_listed_rules(rules), risks=list(risks))

    def _states_risks(self, problem: Problem) -> bool:
        """Tell whether each rule states the risk of the positive class, rather than a label."""
        return problem.positive is not None and self.objective != "accuracy"

    def _notes_without_rules(self, problem: Problem) -> list[str]:
        if self._states_risks(problem) or self.objective == "probability":
            return super()._notes_without_rules(problem)
        notes = [
            "No rule gets more labels right than chance would, so every row gets the same prediction. For rules "
            'that only make a class likelier, set objective="probability".'
        ]
        classes = problem.fitting.classes
        n_rows = np.bincount(problem.observed.rows.labels, minlength=len(classes))
        rare = [label for label, size in zip(classes, n_rows, strict=True) if size < TOO_FEW_ROWS]
        if rare and len(classes) - len(rare) == 2:
            notes.append(
                f"Hardly any rows are {first_few(rare)}. "
                "Without those there are two classes, and the rules state risks."
            )
        return notes

    def _falls(self, problem: Problem) -> bool:
        return super()._falls(problem) and self._states_risks(problem)

    def _uncalibrated(self, selection: Selection) -> UncalibratedRules:
        problem = selection.training.problem
        rules = super()._uncalibrated(selection)
        bodies = list(rules.bodies[:-1])
        if self._states_risks(problem):
            risks = None
            if selection.teacher_estimates is not None:
                means = means_by_rule(bodies, problem.sample, selection.teacher_estimates)
                risks = means[:, 0].clip(1e-6, 1 - 1e-6)
            labels = [problem.positive or 0] * len(rules.bodies)
            return attrs.evolve(rules, labels=labels, teacher_estimates=risks)

        # Ties go to the commoner class.
        counts = problem.calibrator().counts(rules)
        counts += 1e-6 * problem.sample.class_totals() / problem.sample.total_weight
        labels = _with_pinned_labels((counts * self._class_weights(problem)).argmax(axis=1).tolist(), problem)
        # A last rule with the default's label changes no prediction.
        while (
            len(bodies) > len(rules.pinned) and labels[-2] == labels[-1] and self.objective != "probability"
        ):
            bodies.pop()
            labels.pop()
        return attrs.evolve(rules, bodies=[*bodies, ()], labels=labels)

    def _finish(self, selection: Selection, calibrator: Calibrator) -> Predictor:
        problem = selection.training.problem
        classes = problem.fitting.classes
        pinned = problem.fitting.pinned
        positive = problem.positive
        uncalibrated = self._uncalibrated(selection)
        labels = [classes[label] for label in uncalibrated.labels]
        rules = self._rules(selection, uncalibrated.bodies, labels, calibrator.evidence(uncalibrated))

        class_weights = self._class_weights(problem)
        fields: dict[str, Any] = {"positive": None if positive is None else classes[positive]}
        if self.class_weight is not None:
            fields["class_weights"] = class_weights.tolist()
        if positive is not None and (self._states_risks(problem) or problem.constraints):
            rules = [for_class(rule, classes[positive]) for rule in rules]
            rules = self._with_ordered_estimates(rules, selection.training)
            risks = [rule.expected for rule in rules]
            if self._states_risks(problem):
                fields["risks"] = risks
                fields["labelled_by_risk"] = [i for i, rule in enumerate(pinned) if rule.label is None]
            # Each rule gets the label that costs less at its risk.
            cutoff = class_weights[1 - positive] / class_weights.sum()
            cheaper = [positive if risk > cutoff else 1 - positive for risk in risks]
            labels = [classes[label] for label in _with_pinned_labels(cheaper, problem)]
            rules = list(map(for_class, rules, labels))
        decision_list = DecisionList(tuple(rules[:-1]), rules[-1], classes, **fields)

        if problem.constraints and positive is not None:
            risks = np.asarray(decision_list.rule_probabilities)[:, positive].round(9).tolist()
            if not problem.constraints.holds_in_list(uncalibrated.bodies, risks):
                raise ConfigError("With the pinned rules, the data goes against monotonic_cst.", ("pinned",))
        return decision_list

    def _class_weights(self, problem: Problem) -> Floats:
        """Give the weight of each class, scaled so that the training rows weigh 1 on average."""
        classes = problem.fitting.classes
        totals = problem.sample.class_totals()
        weights = np.ones(len(classes))
        if self.class_weight == "balanced":
            weights = 1 / np.where(totals > 0, totals, totals.max())
        elif isinstance(self.class_weight, dict):
            indices = match_values(list(self.class_weight), classes)
            # As in scikit-learn, a surplus label is harmless once every class has its weight.
            is_complete = len(set(indices) - {None}) == len(classes)
            for index, (label, weight) in zip(indices, self.class_weight.items(), strict=True):
                if index is not None or not is_complete:
                    weights[class_index(label, classes, "class_weight")] = weight
        if not weights @ totals:
            raise ConfigError("class_weight is 0 for every class that has rows.", ("class_weight",))
        weights = np.maximum(weights, 1e-9 * weights.max())  # the search divides by them
        return np.asarray(weights * totals.sum() / (weights @ totals))


def _with_pinned_labels(labels: list[int], problem: Problem) -> list[int]:
    """Overwrite the labels of those pinned rules to which the user gave one."""
    for position, rule in enumerate(problem.fitting.pinned):
        if rule.label is not None:
            labels[position] = rule.label
    return labels
