"""Rows in a model's terms, on which it can be scored or checked."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import pandas as pd

from rulewright.data import Table, Value
from rulewright.models import Model
from rulewright.outcomes import Observed
from rulewright_engine.monitoring.checking import Check, check_model
from rulewright_formats.prediction import read_with_outcomes

if TYPE_CHECKING:
    from rulewright_engine.pages.results import Results


@attrs.frozen(eq=False)
class ModelRows:
    """Rows in memory, in a model's terms.

    Attributes
    ----------
    cells : Table
        The tested columns.
    observed : Observed
        What became of the rows. Its `y` is None if they have no labels.
    segments : Series or None
        The column by whose values results are to be given.
    is_weighted : bool
        Whether they have weights of their own.
    """

    cells: Table
    observed: Observed
    segments: pd.Series | None
    is_weighted: bool

    @staticmethod
    def read(model: Model, path: Path | str, options: Mapping[str, Any], by: str | None) -> ModelRows:
        """Read a file with those options of `read_dataset` that say how it is written."""
        rows, observed = read_with_outcomes(model, path, options, [by] if by else [])
        return ModelRows(
            rows.table, observed, rows.kept[by].rename(by) if by else None, rows.weights is not None
        )

    def check(self, model: Model) -> Check:
        """Test whether the rules still hold."""
        return check_model(model, self.cells, self.observed)

    def score(self, model: Model, name: str, positive: Value | None, force: bool) -> Results:
        """Measure a model, and count its rules' evidence anew. Unless forced, refuse rows that look misread."""
        batch = model.batch_check()
        batch.add(self.cells)
        batch.finish(force)
        return self._score(model, name, positive)

    def _score(self, model: Model, name: str, positive: Value | None) -> Results:
        from rulewright_engine.pages.results import score_rows

        return score_rows(model, self.cells, self.observed, self.is_weighted, self.segments, positive, name)
