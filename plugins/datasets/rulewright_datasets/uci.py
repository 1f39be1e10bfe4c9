"""The 37 data sets of "Modeling Rule Precision": from a local folder, or downloaded and cached."""

import csv
import math
import os
import time
from functools import cache
from importlib import resources
from pathlib import Path
from urllib.parse import urlsplit

import attrs

from rulewright.data import Dataset
from rulewright.errors import ConfigError, suggest
from rulewright.sources import DataSource, DataUnavailable
from rulewright_datasets import uci_forms

GROUPS = ("meta27", "test10", "all")

_CONNECT_SECONDS, _SILENCE_SECONDS = 4, 15
_RETRY_SECONDS = 60
_GONE = (404, 410, 451)
#: When each host last failed to answer, so that a group of sets waits for it once and not once a set.
_unreachable: dict[str, float] = {}


@attrs.frozen
class Listing:
    """For a derived set, `url` is that of the source."""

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
        source, derive = uci_forms.DERIVED.get(name, (name, None))
        if (path := self._local(name)) is not None:
            dataset = uci_forms.read(path, name)
        else:
            if (path := self._local(source)) is not None:
                dataset = uci_forms.read(path, source)
            else:
                dataset = uci_forms.read_download(_download(catalogue()[name], source), source)
            dataset = derive(dataset) if derive else dataset
        return attrs.evolve(uci_forms.without(dataset, "animal") if name == "zoo" else dataset, name=name)

    def _local(self, name: str) -> Path | None:
        folders = [self.data_dir, os.environ.get("RULEWRIGHT_DATA")]
        paths = [Path(folder, f"{name}.arff") for folder in folders if folder]
        return next((path for path in paths if os.path.isfile(path)), None)  # noqa: PTH113 (never raises)


def _download(listing: Listing, source: str) -> Path:
    import pooch

    folder = "the folder given by --data-dir or RULEWRIGHT_DATA"
    host = urlsplit(listing.url).netloc

    def fetch(url: str, output: str, owner: object) -> None:
        if time.monotonic() < _unreachable.get(host, -math.inf) + _RETRY_SECONDS:
            raise TimeoutError
        try:
            pooch.HTTPDownloader(timeout=(_CONNECT_SECONDS, _SILENCE_SECONDS))(url, output, owner)
        except OSError as error:
            if _is_network_failure(error):
                _unreachable[host] = time.monotonic()
            raise

    file = source + (".data" if source in uci_forms.THYROID_SETS else ".arff")
    store = pooch.os_cache("rulewright") / "uci"
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")
    try:
        return Path(pooch.retrieve(listing.url, f"sha256:{listing.sha256}", file, store, None, fetch))
    except (OSError, ValueError) as error:
        if _is_network_failure(error):
            raise DataUnavailable(
                f"{host} cannot be reached to download UCI sets. Put each as NAME.arff in {folder}."
            ) from error
        if (response := getattr(error, "response", None)) is not None:
            gone = "the source has gone: " if response.status_code in _GONE else ""
            cause = f"{gone}the server answered {response.status_code}"
        else:
            cause = str(error) if isinstance(error, OSError) else "the file does not have the pinned checksum"
        raise DataUnavailable(
            f"{listing.name} cannot be downloaded from {listing.url}: {cause}. "
            f"Put {source}.arff, with the class last, in {folder}."
        ) from error
    finally:
        logger.setLevel(level)


def _is_network_failure(error: Exception) -> bool:
    """The errors of requests are OSErrors with a `response`, which is None if no answer came."""
    return isinstance(error, TimeoutError) or getattr(error, "response", error) is None
