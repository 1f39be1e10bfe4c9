"""The real data sets that come with scikit-learn, which need no network."""

from typing import Any, ClassVar

import attrs

from rulewright.data import Attribute, Dataset, Table
from rulewright.sources import DataSource


@attrs.frozen
class Bundled(DataSource):
    """A data set of scikit-learn's. A subclass sets `name`, as in `load_NAME`, and names the `target`."""

    name: ClassVar[str]
    target: ClassVar[str]

    def load(self, seed: int = 0) -> Dataset:
        """Load the data set. The seed has no effect."""
        from sklearn import datasets

        bunch = self._load_bunch(datasets)
        attributes = tuple(Attribute(str(name)) for name in bunch.feature_names)
        classes = tuple(map(str, bunch.get("target_names", ())))
        return Dataset(self.name, Table(attributes, bunch.data), self.target, classes, bunch.target)

    def _load_bunch(self, datasets: Any) -> Any:
        return getattr(datasets, f"load_{self.name}")()


class Iris(Bundled):
    """Three species of iris, by the size of their flowers: 150 rows."""

    name = "iris"
    target = "species"


class Wine(Bundled):
    """Wines of three cultivars, by their chemistry: 178 rows."""

    name = "wine"
    target = "cultivar"


class BreastCancer(Bundled):
    """Malignant and benign tumours, by the shape of their cell nuclei: 569 rows."""

    name = "breast_cancer"
    target = "diagnosis"


class DiabetesProgression(Bundled):
    """A numeric target: how far diabetes went in a year, by age, sex, body mass and blood values: 442 rows."""

    name = "diabetes_progression"
    target = "progression"

    def _load_bunch(self, datasets: Any) -> Any:
        return datasets.load_diabetes(scaled=False)  # rules should speak of years, not of standard deviations


class Digits(Bundled):
    """Handwritten digits of 8 by 8 pixels: 1,797 rows."""

    name = "digits"
    target = "digit"
