"""The paper's tables, from our results."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rulewright.report import Block, Grid, Text
from rulewright_studies.fits import mean_table
from rulewright_studies.rule_precision.fitting import Fitted, predictions
from rulewright_studies.rule_precision.published import beside, paper, paper_table
from rulewright_studies.rule_precision.records import MetaData
from rulewright_studies.significance import paired_test


def counts(meta: MetaData) -> Grid:
    records = meta.records
    untested = records[records["test_p"] + records["test_n"] == 0]
    ours = [
        meta.theories,
        records["final"].sum(),
        len(records),
        len(untested),
        len(_hermits(untested)),
        len(meta.kept),
    ]
    frame = pd.DataFrame(
        {"count": paper()["counts"].keys(), "ours": ours, "the paper's": paper()["counts"].values()}
    )
    return Grid("Section 3: the meta data", frame, in_terminal=True)


def table_2(kept: pd.DataFrame) -> list[Block]:
    published = paper()["table2"]
    cells = kept.groupby(["p", "n"])["test_precision"]

    def half(caption: str, ours: pd.Series, part: str, style: str, empty: float) -> Grid:
        grid = ours.unstack().reindex(index=published["p"], columns=published["n"]).fillna(empty)
        theirs = pd.DataFrame(published[part], published["p"], published["n"], dtype=float)
        return beside(caption, grid, theirs, "p \\ n", style)

    return [
        half(
            "Table 2, top: mean test precision by training coverage", cells.mean(), "precision", ".3f", np.nan
        ),
        half("Table 2, bottom: the number of rules", cells.size(), "records", ".0f", 0),
    ]


def table_3(kept: pd.DataFrame) -> list[Block]:
    cells = _hermits(kept).groupby(["dataset", "heuristic"])["test_precision"]

    def half(caption: str, ours: pd.Series, part: str, style: str, empty: float) -> Grid:
        grid = (
            ours.unstack()
            .reindex(index=kept["dataset"].unique(), columns=kept["heuristic"].unique())
            .fillna(empty)
        )
        grid = pd.concat([grid, grid.mean().to_frame("average").T])
        return beside(caption, grid, paper_table("table3", part), "data set", style)

    return [
        half(
            "Table 3: mean test precision of hermit rules (p = 1, n = 0)",
            cells.mean(),
            "precision",
            ".3f",
            np.nan,
        ),
        half("Table 3: the number of hermit rules", cells.size(), "records", ".0f", 0),
    ]


def fit_table(fits: Sequence[Fitted], kept: pd.DataFrame, held_out: pd.DataFrame | None) -> Grid:
    def errors(fitted: Fitted | None) -> list[str]:
        cells = []
        for records in (kept, held_out):
            if records is not None:
                estimate = (
                    records["training_precision"]
                    if fitted is None
                    else predictions(fitted.heuristic(), records)
                )
                cells.append(f"{np.mean((estimate - records['test_precision']) ** 2):.4f}")
        return cells

    raw_rss = float(np.sum((kept["training_precision"] - kept["test_precision"]) ** 2))
    rows = [["training precision", "", f"{raw_rss:.1f}", *errors(None), "", ""]]
    for fitted in fits:
        theirs = paper()["fits"].get(fitted.name, {})
        published = [theirs.get("parameters", ""), str(theirs.get("rss", ""))]
        rows.append([fitted.name, _parameters(fitted), f"{fitted.rss:.1f}", *errors(fitted), *published])
    error_columns = ["squared error", *([] if held_out is None else ["on the test sets"])]
    columns = ["model", "fit", "rss", *error_columns, "the paper's fit", "the paper's rss"]
    caption = "Section 5.2: fits, with their mean squared error against each record's own test precision"
    return Grid(caption, pd.DataFrame(rows, columns=columns), in_terminal=True)


def table_4(results: pd.DataFrame, groups: Mapping[str, Sequence[str]]) -> list[Block]:
    """`groups` maps "meta sets" and "test sets" to their data sets."""
    accuracy, rules = 100 * mean_table(results, "accuracy"), mean_table(results, "rules")
    published = paper_table("table4", "rows")
    means = pd.DataFrame(
        {
            f"{measure}, {group}": table.loc[list(names)].mean(skipna=False)
            for measure, table in (("mean", accuracy), ("rules", rules))
            for group, names in groups.items()
        }
    )
    return [
        beside(
            "Table 4: mean accuracy in %, and number of rules",
            means,
            published.T,
            "learner",
            ".2f",
            in_terminal=True,
        ),
        *(
            beside(
                f"Table 4: accuracy in % on the {group}",
                accuracy.loc[list(names)],
                published,
                "data set",
                ".2f",
            )
            for group, names in groups.items()
        ),
    ]


def table_5(
    results: pd.DataFrame, groups: Mapping[str, Sequence[str]], basic: Sequence[str], others: Sequence[str]
) -> list[Block]:
    accuracy = mean_table(results, "accuracy")

    def table(names: Sequence[str]) -> pd.DataFrame:
        def cell(row: str, column: str) -> str:
            test = paired_test(
                accuracy.loc[list(names), column].to_numpy(), accuracy.loc[list(names), row].to_numpy()
            )
            confidence = 1 - test.p_value / 2 if test.difference > 0 else test.p_value / 2
            return f"{'-' if np.isnan(confidence) else f'{confidence:.3f}'} ({test.losses}/{test.wins})"

        return pd.DataFrame(
            [[cell(row, column) for column in others] for row in basic], list(basic), list(others)
        )

    published = paper_table("table5", "rows")
    blocks: list[Block] = [
        Text(
            "Each cell of Table 5 gives the confidence that the column is more accurate than the row (one minus "
            "the one-sided p-value of a paired t-test over data sets), then the row's wins and losses."
        ),
        beside(f"Table 5, on all {len(accuracy)} data sets", table(accuracy.index), published, "heuristic"),
    ]
    if len(groups) > 1:
        blocks += [
            beside(f"Table 5, on the {g}", table(names), pd.DataFrame(), "heuristic")
            for g, names in groups.items()
        ]
    return blocks


def _parameters(fitted: Fitted) -> str:
    stored = fitted.stored
    if stored["kind"] == "m_estimate":
        return f"m = {stored['m']:.4f}"
    if stored["kind"] == "generalized_m":
        return f"(p + {stored['m'] * stored['c']:.3f}) / (p + n + {stored['m']:.4f})"
    return ", ".join(["p", "n", *stored.get("features", [])])


def _hermits(records: pd.DataFrame) -> pd.DataFrame:
    return records[(records["p"] == 1) & (records["n"] == 0)]
