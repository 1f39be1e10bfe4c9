"""The rule set on the two-class tables, with a floor on its precision, and with a budget and amounts."""

from functools import partial
from pathlib import Path

import pandas as pd

import tables
from rulewright import RuleSetClassifier
from timing import Setup, seconds, table
from wide import caught_within

AMOUNTS = {"card_default": "BILL_AMT1", "hmeq": "LOAN", "telco": "MonthlyCharges"}


def on_tables(setup: Setup) -> str:
    folder, rows = setup.data_dir.parent / "tables", {}
    for index, name in enumerate(tables.names(folder)):
        split = tables.load(folder, name)
        share = pd.concat([split.y, split.y_test]).mean()
        model = RuleSetClassifier(1, min_precision=min(2.5 * share, (1 + share) / 2))
        taken = seconds(partial(model.fit, split.X, split.y), 1 if index else 2)
        flagged, stated = model.predict(split.X_test) == 1, model.model_.predictor.outlook.whole
        rows[name] = {
            "Floor": model.min_precision,
            "Expected precision": stated.precision,
            "Held-out precision": split.y_test[flagged].mean(),
            "Expected recall": stated.recall,
            "Held-out recall": split.y_test[flagged].sum() / split.y_test.sum(),
            "Flagged": flagged.sum(),
            "Rules": model.size()[0],
            "Conditions": model.size()[1],
            "s": taken,
            "LightGBM, s": tables.lightgbm_seconds(split.X, split.y),
        }
    found = pd.DataFrame(rows).T
    mean = found.mean()
    formats = [*[".3f"] * 5, ",.0f", ".3g", ".3g", ".2f", ".2f"]
    short = found.index[found["Held-out precision"] < found["Floor"]]
    return "\n\n".join(
        [
            "Means over the nine tables. A table whose positive share is s has the floor min(2.5 s, (1 + s) / 2). "
            f"Held-out precision is under it on {len(short)} of them{': ' * bool(len(short))}{', '.join(short)}. "
            f"The set takes **{mean['s'] / mean['LightGBM, s']:.1f}** times as long as LightGBM.",
            table(found.columns, [map(format, mean, formats)]),
            "With `max_share=0.05`, the share of the positives' money among a twentieth of the test rows: the "
            "flagged ones first, and then by risk. Negative amounts count as 0.",
            table(
                ["Table", "Amount", "Without `amounts`", "With"],
                [money(folder, *own) for own in AMOUNTS.items()],
            ),
        ]
    )


def money(folder: Path, name: str, column: str) -> list[str]:
    split, caught = tables.load(folder, name), []
    for amounts in (None, split.X[column].clip(lower=0)):
        model = RuleSetClassifier(1, max_share=0.05).fit(split.X, split.y, amounts=amounts)
        values = split.X_test[column].clip(lower=0) * split.y_test
        # A rule for large amounts may be no riskier than the default, so the risk alone does not put its alerts first.
        scores = (model.predict(split.X_test) == 1) + model.predict_proba(split.X_test)[:, 1]
        caught.append(f"{caught_within(0.05, scores, values):.3f}")
    return [name, column, *caught]
