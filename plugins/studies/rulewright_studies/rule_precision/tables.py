"""Lays out the paper's tables from our results.

`kept` are the records that cover a test example. `groups` maps "meta sets" and "test sets" to the labels of their
data sets. A hermit rule covers a single positive training example, and no negative one.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulewright.report import Block, Grid, Text
from rulewright_studies.results import complete_mean, format_figure, mean_table
from rulewright_studies.rule_precision.fitting import FittedHeuristic, predict_precision
from rulewright_studies.rule_precision.published import PAPER, paper_table, side_by_side
from rulewright_studies.rule_precision.records import MetaData
from rulewright_studies.significance import paired_t_test

Groups = Mapping[str, list[str]]

#: The halves of Tables 2 and 3: their part of the published table, their statistic, an empty cell and the format.
_HALVES = [("precision", "mean", np.nan, ".3f"), ("records", "size", 0, ".0f")]


def record_counts(meta: MetaData) -> Grid:
    """Count the theories, rules and records, as Section 3 does."""
    records = meta.records
    untested = records.drop(meta.kept.index)
    ours = [
        meta.n_theories,
        records["final"].sum(),
        *map(len, [records, untested, _hermits(untested), meta.kept]),
    ]
    table = pd.DataFrame(
        {"count": PAPER["counts"].keys(), "ours": ours, "the paper's": PAPER["counts"].values()}
    )
    return Grid("Section 3: the meta data", table, in_terminal=True)


def table_2(kept: pd.DataFrame) -> Iterator[Grid]:
    """Yield the mean test precision, and the number of rules, for each training coverage."""
    published = PAPER["table2"]
    precisions = kept.groupby(["p", "n"])["test_precision"]
    captions = {
        "precision": "Table 2, top: mean test precision by training coverage",
        "records": "Table 2, bottom: the number of rules",
    }
    for part, statistic, empty, spec in _HALVES:
        theirs = pd.DataFrame(published[part], published["p"], published["n"], dtype=float)
        ours = precisions.agg(statistic).unstack().reindex_like(theirs).fillna(empty)
        yield side_by_side(captions[part], ours, theirs, "p \\ n", spec)


def table_3(kept: pd.DataFrame) -> Iterator[Grid]:
    """Yield the mean test precision, and the number, of hermit rules for each data set and heuristic."""
    precisions = _hermits(kept).groupby(["dataset", "heuristic"])["test_precision"]
    captions = {
        "precision": "Table 3: mean test precision of hermit rules (p = 1, n = 0)",
        "records": "Table 3: the number of hermit rules",
    }
    for part, statistic, empty, spec in _HALVES:
        ours = precisions.agg(statistic).unstack()
        ours = ours.reindex(index=kept["dataset"].unique(), columns=kept["heuristic"].unique()).fillna(empty)
        ours = pd.concat([ours, ours.mean().to_frame("average").T])
        yield side_by_side(captions[part], ours, paper_table("table3", part), "data set", spec)


def fit_table(fits: Sequence[FittedHeuristic], kept: pd.DataFrame, test_kept: pd.DataFrame) -> Grid:
    """Compare the fitted heuristics with the training precision, also on the records of any test sets."""
    raw_rss = np.sum((kept["training_precision"] - kept["test_precision"]) ** 2)
    models: list[Any] = [("training precision", "", raw_rss, lambda p, n, *_: p / (p + n))]
    models += [(fit.name, _describe_fit(fit.stored), fit.rss, fit.heuristic()) for fit in fits]
    rows = []
    for name, formula, rss, heuristic in models:
        row = {"model": name, "fit": formula, "rss": f"{rss:.1f}"}
        for heading, records in [("squared error", kept), ("on the test sets", test_kept)]:
            if len(records):
                residuals = predict_precision(heuristic, records) - records["test_precision"]
                row[heading] = f"{np.mean(residuals**2):.4f}"
        published = PAPER["fits"].get(name, {})
        row["the paper's fit"] = published.get("parameters", "")
        row["the paper's rss"] = str(published.get("rss", ""))
        rows.append(row)
    caption = "Section 5.2: fits, with their mean squared error against each record's own test precision"
    return Grid(caption, pd.DataFrame(rows), in_terminal=True)


def table_4(results: pd.DataFrame, groups: Groups) -> Iterator[Grid]:
    """Yield each learner's mean accuracy and number of rules, and then its accuracy on each data set."""
    accuracy = 100 * mean_table(results, "accuracy")
    published = paper_table("table4", "rows")
    means = {
        f"{measure}, {group}": complete_mean(table.loc[labels])
        for measure, table in [("mean", accuracy), ("rules", mean_table(results, "rules"))]
        for group, labels in groups.items()
    }
    caption = "Table 4: mean accuracy in %, and number of rules"
    yield side_by_side(caption, pd.DataFrame(means), published.T, "learner", ".2f", in_terminal=True)
    for group, labels in groups.items():
        yield side_by_side(
            f"Table 4: accuracy in % on the {group}", accuracy.loc[labels], published, "data set", ".2f"
        )


def table_5(results: pd.DataFrame, groups: Groups, basic: list[str], others: list[str]) -> Iterator[Block]:
    """Yield the tests of each of the `others` against each of the `basic` learners, on all sets and on each group."""

    def test_all(accuracy: pd.DataFrame) -> pd.DataFrame:
        cells = [[_test_text(accuracy[row], accuracy[column]) for column in others] for row in basic]
        return pd.DataFrame(cells, basic, others)

    yield Text(
        "Each cell of Table 5 gives the confidence that the column is more accurate than the row (one minus "
        "the one-sided p-value of a paired t-test over data sets), then the row's wins and losses."
    )
    accuracy = mean_table(results, "accuracy")
    caption = f"Table 5, on all {len(accuracy)} data sets"
    yield side_by_side(caption, test_all(accuracy), paper_table("table5", "rows"), "heuristic")
    if len(groups) > 1:
        for group, labels in groups.items():
            yield side_by_side(
                f"Table 5, on the {group}", test_all(accuracy.loc[labels]), pd.DataFrame(), "heuristic"
            )


def _test_text(row: pd.Series, column: pd.Series) -> str:
    """Write one cell of Table 5."""
    test = paired_t_test(column.to_numpy(), row.to_numpy())
    confidence = 1 - test.p_value / 2 if test.difference > 0 else test.p_value / 2
    return f"{format_figure(confidence, '.3f')} ({test.losses}/{test.wins})"


def _describe_fit(stored: dict[str, Any]) -> str:
    """Write a fitted formula, or the inputs of a network."""
    if stored["kind"] == "m_estimate":
        return f"m = {stored['m']:.4f}"
    if stored["kind"] == "generalized_m":
        return f"(p + {stored['m'] * stored['c']:.3f}) / (p + n + {stored['m']:.4f})"
    return ", ".join(["p", "n", *stored.get("features", [])])


def _hermits(records: pd.DataFrame) -> pd.DataFrame:
    return records[(records.p == 1) & (records.n == 0)]
