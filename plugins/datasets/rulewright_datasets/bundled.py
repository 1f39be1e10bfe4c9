"""The real data sets that come with scikit-learn, which need no network."""

from typing import ClassVar

import attrs
import numpy as np

from rulewright.data import Attribute, Dataset, Table
from rulewright.sources import DataSource


class Bundled(DataSource):
    name: ClassVar[str]
    target: ClassVar[str]

    def load(self, seed: int = 0) -> Dataset:
        from sklearn import datasets

        bunch = getattr(datasets, f"load_{self.name}")()
        attributes = tuple(Attribute(str(name)) for name in bunch.feature_names)
        table = Table(attributes, np.asarray(bunch.data, dtype=np.float64))
        return Dataset(self.name, table, self.target, tuple(map(str, bunch.target_names)), bunch.target)


@attrs.frozen
class Iris(Bundled):
    """Three species of iris, by the size of their flowers: 150 rows."""

    name = "iris"
    target = "species"


@attrs.frozen
class Wine(Bundled):
    """Wines of three cultivars, by their chemistry: 178 rows."""

    name = "wine"
    target = "cultivar"


@attrs.frozen
class BreastCancer(Bundled):
    """Malignant and benign tumours, by the shape of their cell nuclei: 569 rows."""

    name = "breast_cancer"
    target = "diagnosis"


@attrs.frozen
class DiabetesProgression(Bundled):
    """A numeric target: how far diabetes went in a year, by age, sex, body mass and blood values: 442 rows."""

    name = "diabetes_progression"
    target = "progression"

    def load(self, seed: int = 0) -> Dataset:
        from sklearn.datasets import load_diabetes

        bunch = load_diabetes(scaled=False)  # rules should speak of years and not of standard deviations
        table = Table(tuple(map(Attribute, bunch.feature_names)), bunch.data)
        return Dataset(self.name, table, self.target, (), bunch.target)


@attrs.frozen
class Digits(Bundled):
    """Handwritten digits of 8 by 8 pixels: 1,797 rows."""

    name = "digits"
    target = "digit"
