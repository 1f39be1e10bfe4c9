"""The base of a learner that selects a list. It adds the pinned rules, the labels or risks, and the evidence."""

from typing import Any

import attrs
import numpy as np

from rulewright.conditions import conjunction_text
from rulewright.data import Floats
from rulewright.data.targets import class_index
from rulewright.data.values import match_values
from rulewright.errors import ConfigError
from rulewright.estimator import Fitting, ListClassifier
from rulewright.losses import scores_of
from rulewright.models import Predictor, Rule
from rulewright.models.coverage import FirstMatchCoverage
from rulewright.models.matching import Bodies, first_match
from rulewright.models.rules import Body
from rulewright.search import Examples
from rulewright_engine.calibration import Calibrator, UncalibratedRules
from rulewright_engine.selection import Problem, Selection, Selector, TrainingSet, case_weights
from rulewright_outcomes.classes.decision_list import DecisionList
from rulewright_outcomes.classes.precision import for_class


def scores_by_first_match(training: TrainingSet, bodies: list[Body]) -> Floats:
    """Score each training row by the mean target of the first rule that matches it, with the pinned rules on top."""
    bodies = [rule.conditions for rule in training.problem.fitting.pinned] + bodies
    means = _means_by_rule(bodies, training.examples, training.targets.values)
    return scores_of(training.loss.link, means)[first_match(bodies, training.examples.table)]


def _means_by_rule(bodies: list[Body], examples: Examples, values: Floats) -> Floats:
    """Give the means of `values[row, k]` among the rows that each rule decides. The default rule is the last."""
    weights = case_weights(examples)
    sums = FirstMatchCoverage(Bodies.of(bodies)).sums(examples.table, weights, *(weights * values.T)).T
    # One imagined average row keeps a pure rule, and one that no row reaches, within bounds.
    sums += sums.sum(axis=0) / weights.sum()
    return sums[:, 1:] / sums[:, :1]


class ListSelector(Selector, ListClassifier):
    """The base of a learner that only has to choose the rules of a list, and their order.

    The base reads the table, consults the teacher, puts the pinned rules on top, gives each rule its label or risk
    and its expected precision, and adds the default rule. The fitted model prints, saves and exports like ours.

    A subclass must provide:

    - `learner_name`, the name under which it is registered.
    - A constructor that stores each of its parameters under the same name. It may take any of the parameters of
      `RuleListClassifier` but `rule_cost`, and they then have the meaning that is described there. For those that
      it leaves out, the defaults of `Selector` and of this class hold.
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

    def _states_risks(self, problem: Problem) -> bool:
        """Tell whether each rule states the risk of the positive class, rather than a label."""
        return problem.positive is not None and self.objective != "accuracy"

    def _build_problem(self, examples: Examples, fitting: Fitting) -> Problem:
        problem = super()._build_problem(examples, fitting)
        for rule in fitting.pinned:
            direction = problem.constraints.direction(rule.conditions)
            wrong_direction = -1 if rule.label == problem.positive else 1
            if direction is None or (rule.label is not None and direction == wrong_direction):
                raise ConfigError(
                    f"the pinned rule `IF {conjunction_text(rule.conditions)}` goes against monotonic_cst.",
                    ("pinned",),
                )
        return problem

    _scores = staticmethod(scores_by_first_match)

    def _uncalibrated(self, selection: Selection) -> UncalibratedRules:
        problem = selection.training.problem
        pinned = problem.fitting.pinned
        bodies = [rule.conditions for rule in pinned]
        bodies += [
            body for body in selection.bodies if body and problem.constraints.direction(body) is not None
        ]
        rules = UncalibratedRules([*bodies, ()], first_match=True, pinned=range(len(pinned)))
        if self._states_risks(problem):
            risks = None
            if selection.teacher_estimates is not None:
                means = _means_by_rule(bodies, problem.sample, selection.teacher_estimates)
                risks = means[:, 0].clip(1e-6, 1 - 1e-6)
            labels = [problem.positive or 0] * len(rules.bodies)
            return attrs.evolve(rules, labels=labels, teacher_estimates=risks)

        # Ties go to the commoner class.
        counts = problem.calibrator().counts(rules)
        counts += 1e-6 * problem.sample.class_totals() / problem.sample.total_weight
        labels = _with_pinned_labels((counts * self._class_weights(problem)).argmax(axis=1).tolist(), problem)
        # A last rule with the default's label changes no prediction.
        while len(bodies) > len(pinned) and labels[-2] == labels[-1] and self.objective != "probability":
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
        rules = list(map(Rule, uncalibrated.bodies, labels, calibrator.evidence(uncalibrated)))
        for position, rule in enumerate(pinned):
            rules[position] = attrs.evolve(rules[position], pinned=True, name=rule.name)

        class_weights = self._class_weights(problem)
        fields: dict[str, Any] = {"positive": None if positive is None else classes[positive]}
        if self.class_weight is not None:
            fields["class_weights"] = class_weights.tolist()
        if positive is not None and (self._states_risks(problem) or problem.constraints):
            rules = _with_monotonic_risks([for_class(rule, classes[positive]) for rule in rules], problem)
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

        if problem.constraints:
            risks = np.asarray(decision_list.rule_probabilities)[:, positive].round(9).tolist()
            if not problem.constraints.holds_in_list(uncalibrated.bodies, risks):
                raise ConfigError("With the pinned rules, the data goes against monotonic_cst.", ("pinned",))
        if not selection.bodies and not pinned:
            problem.fitting.note(
                "No rule tells more than chance would, so every row gets the same prediction."
            )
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


def _with_monotonic_risks(rules: list[Rule], problem: Problem) -> list[Rule]:
    """Pool the rules whose risks go against `monotonic_cst`, the worst pair first, and give them their joint risk."""
    directions = np.array([problem.constraints.direction(rule.conditions) or 0 for rule in rules])
    risks = np.array([rule.expected for rule in rules])
    weights = np.array([rule.support + 1e-9 for rule in rules])
    blocks = np.arange(len(rules))
    # A rule that raises the risk must not state less than any later rule, and one that lowers it not more.
    while (violations := np.triu(directions[:, None] * (risks - risks[:, None]))).max() > 0:
        earlier, later = divmod(violations.argmax(), len(rules))
        blocks[blocks == blocks[later]] = blocks[earlier]
        pooled = blocks == blocks[earlier]
        risks[pooled] = np.average(risks[pooled], weights=weights[pooled])
    pooled_rules = []
    for rule, risk in zip(rules, risks.tolist(), strict=True):
        assert rule.evidence is not None
        interval = min(*rule.interval, risk), max(*rule.interval, risk)
        evidence = attrs.evolve(rule.evidence, expected_precision=risk, interval=interval)
        pooled_rules.append(attrs.evolve(rule, evidence=evidence))
    return pooled_rules
