"""The base of classifiers whose model is a rule list."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Annotated, Any, Self

import attrs
import numpy as np
import pandas as pd
import pydantic
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from rulewright.conditions import Condition, Equals
from rulewright.data import Floats, Integers, Table, Value
from rulewright.data.frames import match_values, plain_value
from rulewright.data.targets import read_labels, read_weights
from rulewright.errors import suggest, warn
from rulewright.estimator import RuleClassifier
from rulewright.models import printing, storage
from rulewright.models.evidence import decided_counts, held_out_evidence
from rulewright.models.matching import first_match
from rulewright.models.parsing import ParsedList
from rulewright.parameters import NonNegative, Share
from rulewright.rules import Evidence, Rule, RuleList
from rulewright.schema import Stored


class _StoredEvidence(Stored):
    counts: list[NonNegative]
    training_precision: Share | None
    expected_precision: Share
    interval: Annotated[list[Share], pydantic.Field(min_length=2, max_length=2)]


class _StoredRule(Stored):
    conditions: list[dict[str, Any]]
    label: Value
    evidence: _StoredEvidence | None


class _StoredList(Stored):
    rules: list[_StoredRule] = pydantic.Field(min_length=1)
    class_weights: list[NonNegative] | None


class ListClassifier(RuleClassifier):
    """A subclass implements `_learn`, which sets `rule_list_`."""

    rule_list_: RuleList

    @property
    def rules_(self) -> list[Rule]:
        """The rules in order, without the default."""
        return list(self.rule_list_.rules)

    @property
    def default_rule_(self) -> Rule:
        return self.rule_list_.default

    def apply(self, X: Any) -> Integers:
        """The index of the rule that decides each row, or -1 for the default."""
        return self._matches(self._table(X))

    def predict(self, X: Any) -> NDArray[Any]:
        matches = self.apply(X)
        labels: NDArray[Any] = self.classes_[self.rule_list_.label_indices()]
        return labels[matches]

    def predict_proba(self, X: Any) -> Floats:
        """The deciding rule's expected precision for its label, and the rest shared among the other classes."""
        matches = self.apply(X)
        return self.rule_list_.probabilities()[matches]

    def explain(self, X: Any) -> pd.DataFrame:
        """For each row: the prediction, the rule that decided it, and that rule's evidence."""
        matches = self.apply(X)
        frame = self.to_frame().iloc[matches]
        frame.insert(0, "prediction", frame.pop("label"))
        return frame.set_axis(X.index if isinstance(X, pd.DataFrame) else range(len(frame)))

    def recount(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A copy with the same rules, and their evidence counted on these rows.

        Nothing corrects for a search here, so use rows that played no part in choosing the rules.
        """
        table = self._table(X)
        self._warn_of_absent_categories(table)
        labels, found = read_labels(y, len(table))
        weights = read_weights(sample_weight, len(table))
        recounted = copy.copy(self)
        rule_list, indices = self._with_classes([plain_value(label) for label in found])
        if rule_list is not self.rule_list_:
            recounted.classes_ = storage.class_array(rule_list.classes)
        known = labels >= 0
        counts = decided_counts(
            self._matches(table)[known],
            np.array(indices, dtype=np.int64)[labels[known]],
            None if weights is None else weights[known],
            (len(rule_list.rules) + 1, len(rule_list.classes)),
        )
        correct = counts[np.arange(len(counts)), rule_list.label_indices()]
        recounted.rule_list_ = rule_list.with_evidence(held_out_evidence(counts, correct))
        return recounted

    def size(self) -> tuple[int, int]:
        return len(self.rules_), sum(len(rule.conditions) for rule in self.rules_)

    def to_frame(self) -> pd.DataFrame:
        """A row for each rule, the default last."""
        check_is_fitted(self)
        return printing.list_frame(self.rule_list_)

    def to_sql(self) -> str:
        """One CASE expression that predicts as the model does."""
        check_is_fitted(self)
        return printing.list_sql(self.rule_list_)

    def _matches(self, table: Table) -> Integers:
        return first_match([rule.conditions for rule in self.rule_list_.rules], table)

    def _with_classes(self, found: list[Value]) -> tuple[RuleList, list[int]]:
        """The list with all of these among its classes, and where each of them is."""
        rule_list, known = self.rule_list_, self.rule_list_.classes
        matches = match_values(found, known)
        names = [
            label if match is None else known[match] for label, match in zip(found, matches, strict=True)
        ]
        if None in matches:
            for label in {rule.label: None for rule in rule_list.with_default() if rule.label not in names}:
                warn(
                    f"No row has the class {label!r}, which a rule predicts. {suggest(label, map(str, found))}"
                )
            # Classes are of one type: the data's if that will do, else text.
            spelling = dict(zip(names, found, strict=True))
            renamed = {label: spelling.get(label, label) for label in [*known, *names]}
            if len({type(label) for label in renamed.values()}) > 1:
                renamed = {label: str(new) for label, new in renamed.items()}
            *rules, default = (attrs.evolve(r, label=renamed[r.label]) for r in rule_list.with_default())
            rule_list = RuleList(tuple(rules), default, tuple(sorted(set(renamed.values()))))
            names = [renamed[name] for name in names]
        return rule_list, [rule_list.classes.index(name) for name in names]

    def _warn_of_absent_categories(self, table: Table) -> None:
        """A misspelt category in an edited list would otherwise go unnoticed."""
        for condition in dict.fromkeys(self._conditions()):
            if (
                isinstance(condition, Equals)
                and not attrs.evolve(condition, negated=False).covers(table).any()
            ):
                warn(f"No row has the category that `{condition}` tests")

    def _conditions(self) -> Iterable[Condition]:
        return (condition for rule in self.rule_list_.rules for condition in rule.conditions)

    def _text(self) -> str:
        return printing.list_text(self.rule_list_, self.target_name_)

    def _html(self) -> str:
        return printing.list_html(self.rule_list_, self.target_name_)

    def _adopt(self, parsed: ParsedList) -> None:
        self._describe_data(
            parsed.attributes, storage.class_array(parsed.rule_list.classes), parsed.target, False
        )
        self._knows_training_data = False
        self.rule_list_ = parsed.rule_list

    def _dump(self) -> dict[str, Any]:
        rules = [
            {
                "conditions": [storage.dump_condition(condition) for condition in rule.conditions],
                "label": rule.label,
                "evidence": rule.evidence and attrs.asdict(rule.evidence),
            }
            for rule in self.rule_list_.with_default()
        ]
        return {"rules": rules, "class_weights": self.rule_list_.class_weights}

    def _restore(self, stored: dict[str, Any]) -> None:
        checked, types, classes = (
            _StoredList.model_validate(stored),
            storage.condition_types(),
            self._class_values(),
        )
        rules = []
        for index, rule in enumerate(checked.rules):
            if rule.label not in classes or (rule.evidence and len(rule.evidence.counts) != len(classes)):
                raise ValueError(f"rule {index} does not fit the listed classes")
            if bool(rule.conditions) == (index == len(checked.rules) - 1):
                raise ValueError(f"rule {index}: the last rule, and no other, must be without conditions")
            conditions = tuple(storage.restore_condition(condition, types) for condition in rule.conditions)
            rules.append(Rule(conditions, rule.label, _restore_evidence(rule.evidence)))
        weights = checked.class_weights
        if weights is not None and len(weights) != len(classes):
            raise ValueError("class_weights does not fit the listed classes")
        self.rule_list_ = RuleList(
            tuple(rules[:-1]), rules[-1], classes, None if weights is None else tuple(weights)
        )


def _restore_evidence(stored: _StoredEvidence | None) -> Evidence | None:
    if stored is None:
        return None
    low, high = stored.interval
    return Evidence(tuple(stored.counts), stored.training_precision, stored.expected_precision, (low, high))
