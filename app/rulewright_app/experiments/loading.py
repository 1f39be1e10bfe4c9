"""Reads an experiment file, and checks all of it before any work starts."""

import hashlib
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import attrs

from rulewright.components import under
from rulewright.data import Dataset
from rulewright.errors import ConfigError, RulewrightError, suggest
from rulewright.experiment import Entry, Study
from rulewright.hooks.parameters import Positive, Seed, check_settings, parameters_of
from rulewright.runtime.files import read_stored_text
from rulewright.sources import DataSource, DataUnavailable
from rulewright_app.experiments import provenance
from rulewright_app.experiments.entries import ExperimentBuilder
from rulewright_app.failures import explain_failure, explaining
from rulewright_app.yaml_text import MAX_BYTES, parse_yaml
from rulewright_datasets import File


@attrs.frozen
class _Header:
    """The keys that every experiment has."""

    study: str = "compare"
    seed: Seed = 0
    time_limit: Positive | None = None
    split_copies: bool = False


@attrs.frozen(eq=False)
class _Loaded(DataSource):
    """Data that travels with its tasks, so that workers need no shared disk."""

    dataset: Dataset

    def load(self, seed: int) -> Dataset:
        return self.dataset


@attrs.define(eq=False)
class Experiment:
    """An experiment file, checked and with its data loaded."""

    study: Study
    seed: int
    time_limit: float | None
    settings: dict[str, Any]
    #: Every entry of every list, with grids expanded and defaults filled in.
    resolved: dict[str, dict[str, Any]]
    versions: dict[str, str]
    checksums: dict[str, str]
    #: Why each data set that is left out could not be had.
    missing: dict[str, str] = attrs.field(factory=dict)
    #: Which `checksums` are of data read from a file that has a checksum of its own.
    readings: list[str] = attrs.field(factory=list)

    def fingerprint(self, ignoring: Collection[str] = ()) -> str:
        """Equal for two experiments whose results may be mixed, apart from the keys `ignoring`."""
        free = {*self.study.report_keys, *ignoring}
        settings = {key: value for key, value in self.settings.items() if key not in free}
        plugins = {
            name: v for name, v in self.versions.items() if name not in (*provenance.LIBRARIES, "python")
        }
        identity = json.dumps([settings, self.checksums, plugins], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()


def load_experiment(path: Path, data_dir: Path | None = None) -> Experiment:
    document = parse_yaml(read_stored_text(path, MAX_BYTES), str(path))
    try:
        return _build(document.data, path.parent, data_dir)
    except ConfigError as error:
        raise RulewrightError(f"{document.place(error.keys)}: {error}") from error


def _build(data: Any, folder: Path, data_dir: Path | None) -> Experiment:
    if not isinstance(data, dict):
        raise ConfigError("an experiment is a mapping with keys such as study, datasets and learners.")
    common = parameters_of(_Header)
    header = _Header(**check_settings("an experiment", common, {k: data[k] for k in data if k in common}))
    builder = ExperimentBuilder(folder, {} if data_dir is None else {"data_dir": data_dir}, resolve=True)
    with under("study"):
        own = builder.find("study", header.study).parameters
    for key in data:
        if key not in common and key not in own and "**" not in own:
            raise ConfigError(
                f"the study {header.study!r} has no key {key!r}. {suggest(key, common | own)}", (key,)
            )

    settings = {key: data[key] for key in data if key not in common}
    study = builder.build("study", settings | {"use": header.study})
    if builder.tuned and not study.tunes:
        raise ConfigError(f"the study {header.study!r} does not tune.", (*builder.tuned[0].keys, "tune"))
    experiment = Experiment(
        study,
        header.seed,
        header.time_limit,
        attrs.asdict(header) | settings,
        builder.resolved,
        provenance.versions(builder.used),
        provenance.code_checksums(builder.used)
        | builder.modules.checksums()
        | provenance.file_checksums(builder.files),
    )
    for entries in builder.dataset_lists:
        entries[:] = [entry for entry in entries if _load(entry, experiment)]
    if experiment.missing and not (study.allows_missing_data and any(builder.dataset_lists)):
        raise RulewrightError(missing_text(experiment.missing))
    with explaining(f"The study {header.study!r}"):
        study.check(header.seed)
    return experiment


def missing_text(missing: dict[str, str]) -> str:
    causes = list(dict.fromkeys(missing.values()))
    shown = "\n".join(causes[:3]) + (f"\n(and {len(causes) - 3} more causes)" if len(causes) > 3 else "")
    return f"{len(missing)} data set(s) cannot be had: {', '.join(missing)}.\n{shown}"


def _load(entry: Entry, experiment: Experiment) -> bool:
    """Replaces the entry's sources by their data. False if that cannot be had."""
    for role in ("component", "test"):
        source = getattr(entry, role)
        if source is None or source.generated:
            continue
        try:
            if role == "test" and not entry.component.generated:
                dataset = source.load_like(entry.component.load(experiment.seed), experiment.seed)
            else:
                dataset = source.load(experiment.seed)
            if not isinstance(dataset, Dataset):
                raise ConfigError(
                    f"{entry.label} gave a {type(dataset).__name__}, not a rulewright.data.Dataset."
                )
        except DataUnavailable as error:
            experiment.missing[entry.label] = str(error)
            return False
        except RulewrightError as error:
            raise ConfigError(str(error), entry.keys) from error
        except Exception as error:
            raise ConfigError(
                f"{entry.label} failed to load: {explain_failure(error)}", entry.keys
            ) from error
        setattr(entry, role, _Loaded(dataset))
        name = f"{entry.keys[0]}: {entry.label}" + (" (test)" if role == "test" else "")
        experiment.checksums[name] = dataset.checksum()
        if isinstance(source, File) and source.path.is_file():
            experiment.readings.append(name)
    return True
