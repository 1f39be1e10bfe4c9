"""A data set in a file of the user's."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from rulewright.data import Dataset
from rulewright.errors import DataError
from rulewright.hooks.parameters import Component, Parameter, check_settings, parameters_of
from rulewright.outcomes import row_inputs
from rulewright.sources import DataSource

Names = str | list[str] | tuple[str, ...]
Scalar = str | bool | int | float
Scalars = Scalar | list[Scalar] | tuple[Scalar, ...]
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")


def _registered_name(format: Any) -> Any:
    """Turn "CSV" and ".csv" into "csv". A name of the form module:Name keeps its case."""
    if isinstance(format, str) and ":" not in format:
        return format.lower().lstrip(".")
    return format


class File(DataSource):
    """A data file in any registered format.

    It takes the parameters of `rulewright.read_dataset`, which explains them. They are listed here with the
    types that an experiment file may give them, so that a mistake is found before anything is read.

    Attributes
    ----------
    path : Path
        The file.
    options : dict
        The keyword arguments for `read_dataset`.
    """

    def __init__(
        self,
        *,
        path: Path,
        target: str | None = None,
        target_type: Literal["classes", "number", "auto"] | None = None,
        ignore: Names = (),
        nominal: Names = (),
        numeric: Names = (),
        dates: Names = (),
        ordered: Names | dict[str, Scalars] = (),
        weight: str | None = None,
        group: str | None = None,
        time: str | None = None,
        by: str | None = None,
        keep_by: bool = False,
        treated: Scalar | None = None,
        control: Scalar | None = None,
        missing: Scalars | dict[str, Scalars] = (),
        format: Annotated[Any, BeforeValidator(_registered_name), Component("format")] = None,
        encoding: str | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        header: bool | None = None,
        skip_rows: int | None = None,
        date_format: str | None = None,
        sheet: str | int | None = None,
        percent: Literal["points", "fraction"] | None = None,
        quote: str | None = None,
        all_rows: bool | None = None,
        **input_columns: str | None,
    ) -> None:
        _check_input_columns(path, input_columns)
        self.path = path
        self._expects_number = False
        self.options: dict[str, Any] = dict(
            target=target,
            target_type=target_type,
            ignore=ignore,
            nominal=nominal,
            numeric=numeric,
            dates=dates,
            ordered=ordered,
            weight=weight,
            group=group,
            time=time,
            by=by,
            keep_by=keep_by,
            treated=treated,
            control=control,
            missing=missing,
            format=format,
            encoding=encoding,
            separator=separator,
            decimal=decimal,
            thousands=thousands,
            header=header,
            skip_rows=skip_rows,
            date_format=date_format,
            sheet=sheet,
            percent=percent,
            quote=quote,
            all_rows=all_rows,
            **input_columns,
        )

    @property
    def name(self) -> str:
        """The name of the file without its extension, and without that of its compression."""
        if self.path.suffix.lower() in _COMPRESSION_SUFFIXES:
            return Path(self.path.stem).stem
        return self.path.stem

    def load(self, seed: int = 0) -> Dataset:
        """Read the file. The seed is not used."""
        if self.options["target_type"] or not self._expects_number:
            return self._read(self.options)
        try:
            return self._read(self.options | {"target_type": "number"})
        except DataError:
            dataset = self._read(self.options)
            if any(map(str.isdigit, "".join(map(str, dataset.classes)))):
                raise
            return dataset

    def expect_numeric_target(self) -> None:
        """Read the target as a number, unless `target_type` says otherwise or it is all words."""
        self._expects_number = True

    def load_like(self, training: Dataset, seed: int) -> Dataset:
        """Read the file as a test set, with the target and the column types of `training`."""
        like_training = {
            "target": self.options["target"] or training.target,
            "target_type": "classes" if training.classes else "number",
            "nominal": [a.name for a in training.attributes if a.is_nominal],
            "numeric": [a.name for a in training.attributes if not (a.is_nominal or a.is_date)],
            "dates": [a.name for a in training.attributes if a.is_date],
        }
        arms = {arm: training.reading.get(arm) for arm in ("treated", "control") if self.options[arm] is None}
        return self._read(self.options | like_training | arms)

    def _read(self, options: dict[str, Any]) -> Dataset:
        from rulewright import read_dataset  # slow to load, and every command loads this plugin

        return read_dataset(self.path, **options)


def _check_input_columns(path: Path, input_columns: dict[str, str | None]) -> None:
    """Check that each further keyword is the option of a registered row input, and names a column."""
    parameters = dict(parameters_of(File))
    del parameters["**"]
    for row_input in row_inputs().values():
        parameters[row_input.option] = Parameter(row_input.option, annotation=str | None)
    check_settings("the dataset 'file'", parameters, {"path": path, **input_columns})
