"""The 37 data sets of "Modeling Rule Precision": from a local folder, or downloaded and cached."""

import csv
import os
import time
import warnings
from collections.abc import Callable
from functools import cache
from importlib import resources
from pathlib import Path
from urllib.parse import urlsplit

import attrs
import numpy as np

from rulewright.data import Dataset, Table
from rulewright.errors import ConfigError, DataError, RulewrightWarning, suggest
from rulewright.sources import DataSource, DataUnavailable

GROUPS = ("meta27", "test10", "all")

_CONNECT_SECONDS, _SILENCE_SECONDS = 4, 15
_RETRY_SECONDS = 60
#: When each host last failed to answer, so that a group of sets waits for it once and not once a set.
_unreachable: dict[str, float] = {}


@attrs.frozen
class Listing:
    """`url` is empty for a set that has no address. For a derived set it is that of the source."""

    name: str
    group: str
    url: str
    sha256: str
    credit: str


@cache
def catalogue() -> dict[str, Listing]:
    text = resources.files("rulewright_datasets").joinpath("uci.csv").read_text(encoding="utf-8")
    return {row["name"]: Listing(**row) for row in csv.DictReader(text.splitlines())}


@attrs.frozen(kw_only=True)
class Uci(DataSource):
    """A UCI data set of the paper by `name`, or a `group` of them: meta27, test10 or all."""

    name: str | None = None
    group: str | None = None
    data_dir: Path | None = None

    def __attrs_post_init__(self) -> None:
        if (self.name is None) == (self.group is None):
            raise ConfigError(f"uci needs either a name or a group ({', '.join(GROUPS)}).")
        if self.group is not None and self.group not in GROUPS:
            raise ConfigError(f"uci has no group {self.group!r}. {suggest(self.group, GROUPS)}", ("group",))
        if self.name is not None and self.name not in (known := [*catalogue(), *GROUPS]):
            raise ConfigError(f"uci has no data set {self.name!r}. {suggest(self.name, known)}", ("name",))

    def members(self) -> list[DataSource]:
        wanted = self.name or self.group
        listings = [entry for entry in catalogue().values() if wanted in (entry.name, entry.group, "all")]
        return [Uci(name=listing.name, data_dir=self.data_dir) for listing in listings]

    def load(self, seed: int = 0) -> Dataset:
        name = self.name
        if name is None or name in GROUPS:
            raise ConfigError(f"{name or self.group} is a group of data sets; name one of them.")
        source, derive = _DERIVED.get(name, (name, None))
        if (path := self._local(name)) is not None:
            dataset = _read(path, name)
        else:
            dataset = _read(self._local(source) or _download(catalogue()[name], source), source)
            dataset = derive(dataset) if derive else dataset
        return attrs.evolve(_without(dataset, "animal") if name == "zoo" else dataset, name=name)

    def _local(self, name: str) -> Path | None:
        folders = [self.data_dir, os.environ.get("RULEWRIGHT_DATA")]
        paths = [Path(folder, f"{name}.arff") for folder in folders if folder]
        return next((path for path in paths if os.path.isfile(path)), None)  # noqa: PTH113 (never raises)


def _read(path: Path, name: str) -> Dataset:
    """Without the reader's doubts, which for these sets are known: vowel has the classes hid and hId."""
    from rulewright import read_dataset

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RulewrightWarning)
        # The class of wine is first in the download.
        return attrs.evolve(read_dataset(path, target="class" if name == "wine" else None), warnings=())


def _download(listing: Listing, source: str) -> Path:
    import pooch

    folder = "the folder given by --data-dir or RULEWRIGHT_DATA"
    if not listing.url:
        names = ", ".join(name for name, other in catalogue().items() if not other.url)
        raise DataUnavailable(
            f"The UCI sets {names} have no download address. Put each as NAME.arff, with the class last, "
            f"in {folder}."
        )
    host = urlsplit(listing.url).netloc

    def fetch(url: str, output: str, owner: object) -> None:
        if time.monotonic() < _unreachable.get(host, -np.inf) + _RETRY_SECONDS:
            raise TimeoutError
        try:
            pooch.HTTPDownloader(timeout=(_CONNECT_SECONDS, _SILENCE_SECONDS))(url, output, owner)
        except OSError as error:
            if _is_network_failure(error):
                _unreachable[host] = time.monotonic()
            raise

    store = pooch.os_cache("rulewright") / "uci"
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")
    try:
        return Path(
            pooch.retrieve(listing.url, f"sha256:{listing.sha256}", f"{source}.arff", store, None, fetch)
        )
    except (OSError, ValueError) as error:
        if _is_network_failure(error):
            raise DataUnavailable(
                f"{host} cannot be reached to download UCI sets. Put each as NAME.arff in {folder}."
            ) from error
        if (response := getattr(error, "response", None)) is not None:
            cause = f"the server answered {response.status_code}"
        else:
            cause = str(error) if isinstance(error, OSError) else "the file does not have the pinned checksum"
        raise DataUnavailable(
            f"{listing.name} cannot be downloaded from {listing.url}: {cause}. Put {source}.arff in {folder}."
        ) from error
    finally:
        logger.setLevel(level)


def _is_network_failure(error: Exception) -> bool:
    """The errors of requests are OSErrors with a `response`, which is None if no answer came."""
    return isinstance(error, TimeoutError) or getattr(error, "response", error) is None


def _without(dataset: Dataset, name: str) -> Dataset:
    kept = [position for position, attribute in enumerate(dataset.attributes) if attribute.name != name]
    table = Table(tuple(dataset.attributes[position] for position in kept), dataset.table.values[:, kept])
    return attrs.evolve(dataset, table=table)


def _glass2(glass: Dataset) -> Dataset:
    """Holte's G2: float-processed window glass against the other window glass of buildings."""
    merged = {"build wind float": 0, "vehic wind float": 0, "build wind non-float": 1}
    if not set(merged) <= set(glass.classes):
        raise DataError(
            f"glass2 is derived from glass.arff, which must have the classes {', '.join(merged)}."
        )
    labels = np.array([merged.get(str(label), -1) for label in glass.classes])[glass.labels]
    return attrs.evolve(glass, classes=("float", "non-float"), labels=labels).take(labels >= 0)


_DERIVED: dict[str, tuple[str, Callable[[Dataset], Dataset]]] = {
    "glass2": ("glass", _glass2),
    "vote-1": ("vote", lambda vote: _without(vote, "physician-fee-freeze")),
}
