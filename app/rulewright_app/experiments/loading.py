"""Reads an experiment file, and checks all of it before any work starts."""

import hashlib
import json
from pathlib import Path
from typing import Any

import attrs

from rulewright.components import Settings, under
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

_MAX_CAUSES_SHOWN = 3


@attrs.frozen
class _CommonSettings:
    """The keys that every experiment has. All others belong to its study."""

    study: str = "compare"
    seed: Seed = 0
    time_limit: Positive | None = None
    split_copies: bool = False


@attrs.frozen(eq=False)
class _LoadedSource(DataSource):
    """Data that travels with its tasks, so that workers need no shared disk."""

    dataset: Dataset

    def load(self, seed: int) -> Dataset:
        """Give the data as it was loaded."""
        return self.dataset


@attrs.define(eq=False)
class Experiment:
    """An experiment file that has been checked, with its data loaded.

    Attributes
    ----------
    study : Study
        The built study.
    seed : int
        The value of that key.
    settings : dict
        The content of the file, with the defaults of the keys that every experiment has.
    resolved : dict
        Every entry of every list, with grids expanded and defaults filled in.
    versions : dict
        The versions of Python, the libraries and the plugins.
    checksums : dict
        The checksums of the user's code, of the files, and of the data sets as they were read.
    missing : dict
        For each data set that could not be had, the cause.
    read_from_files : list of str
        The keys in `checksums` of those data sets whose file has a checksum too.
    """

    study: Study
    seed: int
    settings: Settings
    resolved: Settings
    versions: provenance.Record
    checksums: provenance.Record
    missing: dict[str, str] = attrs.field(factory=dict)
    read_from_files: list[str] = attrs.field(factory=list)

    def fingerprint(self) -> str:
        """Give a hash that two experiments share if their results may be mixed."""
        settings = {key: value for key, value in self.settings.items() if key not in self.study.report_keys}
        libraries = (*provenance.LIBRARIES, "python")
        plugins = {name: version for name, version in self.versions.items() if name not in libraries}
        identity = json.dumps([settings, self.checksums, plugins], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()


def load_experiment(path: Path, data_dir: Path | None = None) -> Experiment:
    """Read and check an experiment file. `data_dir` is where the UCI files are. An error names the line."""
    document = parse_yaml(read_stored_text(path, MAX_BYTES), str(path))
    builder = ExperimentBuilder(path.parent, data_dir)
    try:
        experiment = _build_experiment(document.data, builder)
        study = experiment.study
        for entries in builder.dataset_lists:
            entries[:] = [entry for entry in entries if _load_entry(entry, experiment)]
        if experiment.missing and not (study.allows_missing_data and any(builder.dataset_lists)):
            raise RulewrightError(missing_text(experiment.missing))
        with explaining(f"The study {experiment.settings['study']!r}"):
            study.check(experiment.seed)
    except ConfigError as error:
        raise RulewrightError(f"{document.place(error.keys)}: {error}") from error
    return experiment


def missing_text(missing: dict[str, str]) -> str:
    """Say which data sets cannot be had, and why."""
    causes = list(dict.fromkeys(missing.values()))
    if len(causes) > _MAX_CAUSES_SHOWN:
        causes[_MAX_CAUSES_SHOWN:] = [f"(and {len(causes) - _MAX_CAUSES_SHOWN} more causes)"]
    return "\n".join([f"{len(missing)} data set(s) cannot be had: {', '.join(missing)}.", *causes])


def _build_experiment(content: Any, builder: ExperimentBuilder) -> Experiment:
    if not isinstance(content, dict):
        raise ConfigError("an experiment is a mapping with keys such as study, datasets and learners.")
    common_keys = parameters_of(_CommonSettings)
    common_settings = {key: content[key] for key in content if key in common_keys}
    study_settings = {key: content[key] for key in content if key not in common_keys}
    common = _CommonSettings(**check_settings("an experiment", common_keys, common_settings))
    with under("study"):
        known_keys = common_keys | builder.find("study", common.study).parameters
    for key in content:
        if key not in known_keys and "**" not in known_keys:
            raise ConfigError(
                f"the study {common.study!r} has no key {key!r}. {suggest(key, known_keys)}", (key,)
            )
    study = builder.build("study", study_settings | {"use": common.study})
    if builder.tuned and not study.tunes:
        raise ConfigError(f"the study {common.study!r} does not tune.", (*builder.tuned[0].keys, "tune"))
    return Experiment(
        study,
        common.seed,
        attrs.asdict(common) | study_settings,
        builder.resolved,
        provenance.versions(builder),
        provenance.checksums(builder),
    )


def _load_entry(entry: Entry, experiment: Experiment) -> bool:
    """Replace the entry's sources by their data, and tell whether that could be had."""
    name = f"{entry.keys[0]}: {entry.label}"
    try:
        if not entry.component.generated:
            entry.component = _load_source(entry, entry.component, name, experiment)
        if entry.test is not None and not entry.test.generated:
            training = None if entry.component.generated else entry.component.dataset
            entry.test = _load_source(entry, entry.test, f"{name} (test)", experiment, training)
    except DataUnavailable as error:
        experiment.missing[entry.label] = str(error)
        return False
    except RulewrightError as error:
        raise ConfigError(str(error), entry.keys) from error
    except Exception as error:
        raise ConfigError(f"{entry.label} failed to load: {explain_failure(error)}", entry.keys) from error
    return True


def _load_source(
    entry: Entry, source: DataSource, name: str, experiment: Experiment, training: Dataset | None = None
) -> _LoadedSource:
    """Load a data set, as a test set if `training` is given, and record its checksum under `name`."""
    seed = experiment.seed
    dataset = source.load(seed) if training is None else source.load_like(training, seed)
    if not isinstance(dataset, Dataset):
        raise ConfigError(f"{entry.label} gave a {type(dataset).__name__}, not a rulewright.data.Dataset.")
    experiment.checksums[name] = dataset.checksum()
    if isinstance(source, File) and source.path.is_file():
        experiment.read_from_files.append(name)
    return _LoadedSource(dataset)
