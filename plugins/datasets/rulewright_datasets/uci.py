"""The 37 data sets of "Modeling Rule Precision": from a local folder, or downloaded and cached."""

import csv
import os
import time
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import attrs

from rulewright.data import Dataset
from rulewright.errors import ConfigError, suggest
from rulewright.sources import DataSource, DataUnavailable
from rulewright_datasets import uci_forms

GROUPS = ("meta27", "test10", "all")

_CONNECT_SECONDS = 4
_SILENCE_SECONDS = 15
#: A host that did not answer is not asked again for this long.
_RETRY_SECONDS = 60
#: The HTTP statuses which say that a file has been taken away.
_GONE = (404, 410, 451)
#: When each host last failed to answer, so that a group of sets waits for it once and not once a set.
_unreachable: dict[str, float] = {}


@attrs.frozen
class Listing:
    """A row of the catalogue. For a set that is derived from another, `url` and `sha256` are those of the other."""

    name: str
    group: str
    url: str
    sha256: str
    credit: str


@cache
def catalogue() -> dict[str, Listing]:
    """Read the listings of all sets from uci.csv, by name."""
    text = Path(__file__).with_name("uci.csv").read_text(encoding="utf-8")
    return {row["name"]: Listing(**row) for row in csv.DictReader(text.splitlines())}


@attrs.frozen(kw_only=True)
class Uci(DataSource):
    """A UCI data set of the paper by `name`, or a `group` of them: meta27, test10 or all.

    Parameters
    ----------
    name : str, optional
        The name of one set, such as "vote", or of a group.
    group : {"meta27", "test10", "all"}, optional
        The paper's 27 sets for fitting heuristics, its 10 sets for testing them, or both. Give this or `name`.
    data_dir : Path, optional
        A folder with the sets as NAME.arff. The folder that RULEWRIGHT_DATA names is tried next, and a set that is
        in neither is downloaded.
    """

    name: str | None = None
    group: str | None = None
    data_dir: Path | None = None

    def __attrs_post_init__(self) -> None:
        if (self.name is None) == (self.group is None):
            raise ConfigError(f"uci needs either a name or a group ({', '.join(GROUPS)}).")
        if self.group is not None and self.group not in GROUPS:
            raise ConfigError(f"uci has no group {self.group!r}. {suggest(self.group, GROUPS)}", ("group",))
        known = [*catalogue(), *GROUPS]
        if self.name is not None and self.name not in known:
            raise ConfigError(f"uci has no data set {self.name!r}. {suggest(self.name, known)}", ("name",))

    def members(self) -> list[DataSource]:
        """List a source for each set of the group, or for the one set."""
        wanted = self.name or self.group
        return [
            Uci(name=name, data_dir=self.data_dir)
            for name, listing in catalogue().items()
            if wanted in (name, listing.group, "all")
        ]

    def load(self, seed: int = 0) -> Dataset:
        """Read the set in the form that the paper used. The seed has no effect."""
        name = self.name
        if name is None or name in GROUPS:
            raise ConfigError(f"{name or self.group} is a group of data sets; name one of them.")
        original, derive = uci_forms.DERIVED.get(name, (name, lambda dataset: dataset))
        if path := self._local_file(name):
            dataset = uci_forms.read(path, name)
        elif path := self._local_file(original):
            dataset = derive(uci_forms.read(path, original))
        else:
            path = _download(catalogue()[name], original)
            dataset = derive(uci_forms.read_download(path, original))
        if name == "zoo":  # the names of the animals identify the rows
            dataset = uci_forms.without(dataset, "animal")
        return attrs.evolve(dataset, name=name)

    def _local_file(self, name: str) -> Path | None:
        folders = [self.data_dir, os.environ.get("RULEWRIGHT_DATA")]
        paths = [Path(folder, f"{name}.arff") for folder in folders if folder]
        return next(filter(os.path.isfile, paths), None)  # unlike Path.is_file, this never raises


def _download(listing: Listing, original: str) -> Path:
    """Give the cached file of the set `original`. It is downloaded if it is absent or has the wrong checksum."""
    import pooch

    file_name = f"{original}.data" if original in uci_forms.THYROID_SETS else f"{original}.arff"
    cache_folder = pooch.os_cache("rulewright") / "uci"
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")
    try:
        return Path(
            pooch.retrieve(
                listing.url, f"sha256:{listing.sha256}", file_name, cache_folder, downloader=_fetch
            )
        )
    except (OSError, ValueError) as error:
        raise DataUnavailable(_explain_download(error, listing, original)) from error
    finally:
        logger.setLevel(level)


def _fetch(url: str, output: str, owner: object) -> None:
    """Download a file for pooch, unless its host has just failed to answer."""
    import pooch

    host = urlsplit(url).netloc
    if host in _unreachable and time.monotonic() < _unreachable[host] + _RETRY_SECONDS:
        raise TimeoutError
    try:
        pooch.HTTPDownloader(timeout=(_CONNECT_SECONDS, _SILENCE_SECONDS))(url, output, owner)
    except OSError as error:
        if _is_network_failure(error):
            _unreachable[host] = time.monotonic()
        raise


def _explain_download(error: Exception, listing: Listing, original: str) -> str:
    folder = "the folder given by --data-dir or RULEWRIGHT_DATA"
    if _is_network_failure(error):
        host = urlsplit(listing.url).netloc
        return f"{host} cannot be reached to download UCI sets. Put each as NAME.arff in {folder}."
    if hasattr(error, "response"):
        status = error.response.status_code
        gone = "the source has gone: " if status in _GONE else ""
        cause = f"{gone}the server answered {status}"
    elif isinstance(error, OSError):
        cause = str(error)
    else:
        cause = "the file does not have the pinned checksum"
    return (
        f"{listing.name} cannot be downloaded from {listing.url}: {cause}. "
        f"Put {original}.arff, with the class last, in {folder}."
    )


def _is_network_failure(error: Exception) -> bool:
    """Tell whether no answer came. An error of the library requests then has a `response` of None."""
    return isinstance(error, TimeoutError) or getattr(error, "response", error) is None
