"""From the search's choice to a list with evidence: ordered, polished, vetted, and with the pinned rules on top."""

from collections.abc import Sequence

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright.data.repeats import Observations
from rulewright.errors import ConfigError
from rulewright.estimator import Fitting
from rulewright.models import Predictor
from rulewright.models.links import Labels
from rulewright.models.rules import Body
from rulewright.search import Examples
from rulewright_learners import precision
from rulewright_learners.lists import Draft, with_evidence
from rulewright_learners.rule_list import ordering
from rulewright_learners.rule_list.objectives import ListObjective, Probability
from rulewright_learners.rule_list.selection import Selection
from rulewright_learners.rule_list.settings import SETTINGS
from rulewright_learners.rule_list.trials import Trial


def drafted(selection: Selection, objective: ListObjective) -> Draft:
    """In a list of risks, a rule's label is still the class that it is unusually rich in."""
    recipe, for_risks = objective.recipe, isinstance(objective, Probability)
    if for_risks and len(recipe.class_weights) == 2:
        selection = selection.at(ordering.by_risk(selection, recipe.positive))
    scores = selection.now.scores()
    labels = scores.argmax(axis=1).tolist()
    if for_risks and len(recipe.class_weights) == 2:
        labels = [*[recipe.positive] * len(selection.now.members), recipe.plain]
    elif for_risks:
        labels = (scores + np.log(recipe.class_weights)).argmax(axis=1).tolist()
    bodies = selection.bodies()
    order = range(len(bodies)) if for_risks else ordering.by_gain(selection, labels, bool(recipe.monotonic))
    return Draft([(bodies[position], labels[position]) for position in order], labels[-1])


def check_of(trial: Trial, objective: ListObjective) -> precision.Check:
    draft, fold = drafted(trial.selection, objective), trial.fold
    tally = draft.tally(draft.counts(fold.training), len(fold.training.table.attributes))
    return precision.Check(tally, draft.counts(fold.held_out))


@attrs.frozen(eq=False)
class Judged:
    """A draft, its counts in the user's rows, and what to expect of it."""

    draft: Draft
    counts: Floats
    tally: precision.Tally
    estimate: precision.Estimate


@attrs.frozen(eq=False)
class Finisher:
    seen: Observations[Examples]
    objective: ListObjective
    checks: Sequence[precision.Check]
    fitting: Fitting

    @property
    def states_risks(self) -> bool:
        return isinstance(self.objective, Probability) and self.seen.rows.n_classes == 2

    def vetted(self, learned: Draft) -> Judged:
        """With the pinned rules, and without those that an analyst could not defend."""
        pinned = self._pinned_rules()
        draft = Draft([*pinned, *learned.rules], learned.default)
        while True:
            counts, tally = draft.observed(self.seen)
            judged = Judged(draft, counts, tally, self._estimate(tally))
            faulty = self._faults(judged)[len(pinned) : -1]
            if not faulty.any():
                return judged
            # The rows of one that goes may mend those behind it. In a long list, several go at once.
            gone = len(pinned) + np.flatnonzero(faulty)[: 1 + len(faulty) // SETTINGS.long_list * 10]
            draft = Draft(
                [rule for place, rule in enumerate(draft.rules) if place not in gone], draft.default
            )

    def rule_list(self, judged: Judged, class_weights: Floats | None) -> Predictor:
        recipe, classes, draft = self.objective.recipe, self.fitting.classes, judged.draft
        estimate, risks, fixed = judged.estimate, None, [rule.label for rule in self.fitting.pinned]
        if len(classes) == 2:
            speaks_of_it = np.array(draft.labels) == recipe.positive
            shares = np.where(speaks_of_it, estimate.mean, 1 - estimate.mean)
            shares = self._in_order(shares, judged)
            if self.states_risks:
                cutoff = 0.5 if class_weights is None else class_weights[recipe.plain] / class_weights.sum()
                labels = np.where(shares > cutoff, recipe.positive, recipe.plain).tolist()
                labels[: len(fixed)] = [
                    own if given is None else given for given, own in zip(fixed, labels, strict=False)
                ]
                draft = Draft(list(zip(draft.bodies[:-1], labels, strict=False)), labels[-1])
                risks = tuple(shares.tolist())
            mean = np.where(np.array(draft.labels) == recipe.positive, shares, 1 - shares)
            estimate = attrs.evolve(estimate, mean=mean)
        plain = with_evidence(draft, judged.counts, estimate, classes)
        kept = [
            attrs.evolve(rule, conditions=given.conditions, pinned=True)
            for rule, given in zip(plain.rules, self.fitting.pinned, strict=False)
        ]
        rule_list = attrs.evolve(
            plain,
            rules=(*kept, *plain.rules[len(kept) :]),
            positive=None if risks is None else classes[recipe.positive],
            link=Labels(
                class_weights=None if class_weights is None else class_weights.tolist(),
                risks=None if risks is None else list(risks),
                labelled_by_risk=[] if risks is None else [i for i, own in enumerate(fixed) if own is None],
            ),
        )
        if recipe.monotonic and not self._is_monotonic(rule_list):
            raise ConfigError("the pinned rules, in this order, go against monotonic_cst.", ("pinned",))
        return rule_list

    def _pinned_rules(self) -> list[tuple[Body, int]]:
        recipe, given = self.objective.recipe, self.fitting.pinned
        if not given:
            return []
        counts = Draft([(rule.conditions, 0) for rule in given], 0).counts(self.seen.rows)
        labels = (counts * recipe.class_weights).argmax(axis=1).tolist()
        if self.states_risks:  # optimism is away from the share in all rows, whatever the label
            shares, overall = (
                c[..., recipe.positive] / np.maximum(c.sum(axis=-1), 1e-300)
                for c in (counts, counts.sum(axis=0))
            )
            labels = np.where(shares >= overall, recipe.positive, recipe.plain).tolist()
        return [
            (rule.conditions, label if rule.label is None or self.states_risks else rule.label)
            for rule, label in zip(given, labels, strict=False)
        ]

    def _estimate(self, tally: precision.Tally) -> precision.Estimate:
        model = precision.model("risk_list" if self.states_risks else "rule_list")
        if self.seen.rows.times is None:
            return model.estimate(tally, self.checks)
        return model.estimate(tally, self.checks, SETTINGS.trust_in_later_rows)

    def _faults(self, judged: Judged) -> Floats:
        """A label must lead among its rule's real rows, and be expected to beat an even guess."""
        draft, recipe, mean = judged.draft, self.objective.recipe, judged.estimate.mean
        support = judged.counts.sum(axis=1)
        faulty = (support == 0) | (support < recipe.min_support * self.seen.scale * (1 - 1e-9))
        if isinstance(self.objective, Probability) or len(recipe.class_weights) < 2:
            return np.asarray(faulty)
        weights, rivals = recipe.class_weights, len(recipe.class_weights) - 1
        own = weights[draft.labels]
        faulty |= judged.tally.correct * own < np.max(judged.tally.counts * weights, axis=1)
        faulty |= mean * own <= (1 - mean) * (weights.sum() - own) / rivals**2
        if draft.rules and draft.rules[-1][1] == draft.default:
            faulty[-2] = True  # it decides as the default would
        return np.asarray(faulty)

    def _in_order(self, shares: Floats, judged: Judged) -> Floats:
        """Rules whose shares of the positive class go against `monotonic_cst` get the share of both together."""
        monotonic = self.objective.recipe.monotonic
        if not monotonic:
            return shares
        directions = np.array([monotonic.direction(body) or 0 for body in judged.draft.bodies])
        blocks, weights = np.arange(len(shares)), judged.tally.support + 1e-9
        while (wrong := np.triu(directions[:, None] * (shares - shares[:, None]))).max() > 0:
            first, second = np.unravel_index(wrong.argmax(), wrong.shape)
            blocks[blocks == blocks[second]] = blocks[first]
            together = blocks == blocks[first]
            shares = np.where(together, np.average(shares[together], weights=weights[together]), shares)
        return shares

    def _is_monotonic(self, rule_list: Predictor) -> bool:
        recipe = self.objective.recipe
        values = np.asarray(rule_list.chances_by_rule)[:, recipe.positive].round(9).tolist()
        return recipe.monotonic.holds_in_list([rule.conditions for rule in rule_list.rules], values)
