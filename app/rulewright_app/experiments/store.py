"""The result folder of one experiment.

`tasks/` has a file for each finished task, so that a stopped run can go on. `run.json`, the manifest, says which
experiment that is, and lists the outputs (the report and its files) that the last run wrote.
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import attrs
from filelock import FileLock, Timeout

from rulewright.errors import ModelFileError, RulewrightError, warn
from rulewright.experiment import Outcome, Task
from rulewright.runtime.files import atomic_path, read_stored, write_text
from rulewright_app.experiments.loading import Experiment

FORMAT = "rulewright-run"
VERSION = 2

Manifest = dict[str, Any]

_MANIFEST = "run.json"
_TASKS = "tasks"
_LOCK = ".lock"
_USUAL_OUTPUTS = ("results.csv", "report.html")
_MAX_CHANGES_NAMED = 5
_WAY_OUT = "Choose another folder with --out, or discard the old results with --restart."


class ResultFolder:
    """A folder that is ready for a run. `open_result_folder` makes one.

    Attributes
    ----------
    path : Path
        The folder.
    manifest : dict
        The content of run.json.
    split_copies : bool
        Whether folds are to ignore that some rows are copies of others.
    """

    def __init__(self, path: Path, experiment: Experiment, restart: bool) -> None:
        self.path = path
        self._experiment = experiment
        self._outputs_unknown = False
        self.manifest: Manifest = {
            "format": FORMAT,
            "version": VERSION,
            "fingerprint": experiment.fingerprint(),
            "experiment": experiment.settings,
            "resolved": experiment.resolved,
            "checksums": experiment.checksums,
            "missing": list(experiment.missing),
            "versions": [experiment.versions],
            "outputs": [],
        }
        if not (path / _MANIFEST).exists():
            for name in (_TASKS, *_USUAL_OUTPUTS):
                if (path / name).exists():
                    raise RulewrightError(f"{path} has a {name} that no run made. Choose another --out.")
        elif restart:
            self._discard()
        else:
            self._resume(self._read_manifest())
        # The folds of version 1 ignored copies, and a run must end with the folds that it began with.
        self.split_copies = self.manifest["version"] == 1 or experiment.settings["split_copies"]
        for half_written in [*path.glob(".*.partial"), *path.glob(f"{_TASKS}/.*.partial")]:
            half_written.unlink()
        self._write_manifest()

    def finished(self, task: Task) -> Outcome | None:
        """Give the stored outcome of a task, or None if it is new, has failed or has a damaged file."""
        try:
            stored = json.loads(self._task_file(task).read_bytes())
            outcome = Outcome(**stored["outcome"])
        except (OSError, ValueError, TypeError, KeyError):
            return None
        return outcome if outcome.status in ("ok", "timeout") else None

    def save(self, task: Task, outcome: Outcome) -> None:
        """Store the outcome of a task."""
        stored = {"key": task.key, "outcome": attrs.asdict(outcome, recurse=False)}
        write_text(self._task_file(task), json.dumps(stored))

    def write_outputs(self, contents: dict[str, str | bytes]) -> None:
        """Write these files, by their names within the folder, and remove the other outputs of earlier runs."""
        for name in contents:
            if not self._may_be_output(name):
                raise RulewrightError(
                    f"The study may not write {name!r}: it is outside the folder, or reserved."
                )
        self._remove_outputs(self.manifest["outputs"] - contents.keys())
        self.manifest["outputs"] = sorted(contents)
        self._write_manifest()
        for name, content in contents.items():
            if isinstance(content, str):
                write_text(self.path / name, content)
            else:
                with atomic_path(self.path / name) as temporary:
                    temporary.write_bytes(content)

    def is_free(self, name: str) -> bool:
        """Tell whether a file may be written, because it is absent or an earlier run wrote it."""
        return self._outputs_unknown or name in self.manifest["outputs"] or not (self.path / name).exists()

    def _may_be_output(self, name: str) -> bool:
        root = self.path.resolve()
        target = (root / name).resolve()
        return root in target.parents and target.relative_to(root).parts[0] not in (_MANIFEST, _TASKS, _LOCK)

    def _remove_outputs(self, names: Iterable[str]) -> None:
        for name in filter(self._may_be_output, names):
            (self.path / name).unlink(missing_ok=True)

    def _task_file(self, task: Task) -> Path:
        digest = hashlib.sha256(json.dumps(task.key).encode()).hexdigest()
        return self.path / _TASKS / f"{digest[:32]}.json"

    def _read_manifest(self) -> Manifest:
        try:
            stored = read_stored(self.path / _MANIFEST, FORMAT, VERSION)
        except ModelFileError as error:
            raise ModelFileError(f"{error}. {_WAY_OUT}") from error
        if any(not isinstance(stored.get(key), type(value)) for key, value in self.manifest.items()):
            raise ModelFileError(f"{self.path / _MANIFEST}: the file is damaged. {_WAY_OUT}")
        stored["outputs"] = [name for name in stored["outputs"] if isinstance(name, str)]
        return stored

    def _write_manifest(self) -> None:
        write_text(self.path / _MANIFEST, json.dumps(self.manifest, indent=1, ensure_ascii=False) + "\n")

    def _resume(self, stored: Manifest) -> None:
        """Go on from the stored manifest, which must be that of the same experiment."""
        experiment = self._experiment
        retyped = self._adopt_version_1(stored) if stored["version"] == 1 else []
        if stored["fingerprint"] != self.manifest["fingerprint"]:
            changed = ", ".join(self._changed_keys(stored)[:_MAX_CHANGES_NAMED]) or "a plugin's version"
            raise RulewrightError(
                f"{self.path} holds results of another experiment (changed: {changed}). {_WAY_OUT}"
            )
        if retyped:
            warn(
                f"{self.path} was begun by a version that typed some columns differently: {', '.join(retyped)}"
            )
        if experiment.versions not in stored["versions"]:
            warn(f"{self.path} was begun with other library versions; {_MANIFEST} lists them all")
            stored["versions"].append(experiment.versions)
        self.manifest.update(versions=stored["versions"], outputs=stored["outputs"])

    def _adopt_version_1(self, stored: Manifest) -> list[str]:
        """Write the manifest as version 1 would have, and list the data sets that are now typed differently.

        That version had no key split_copies, and typed some columns in other ways. So a data set keeps its old
        checksum, and only the checksum of its file tells whether it has changed.
        """
        experiment = self._experiment
        old_checksums = {key: stored["checksums"].get(key) for key in experiment.read_from_files}
        settings = dict(experiment.settings)
        del settings["split_copies"]
        as_before = attrs.evolve(
            experiment, settings=settings, checksums=experiment.checksums | old_checksums
        )
        self.manifest.update(
            version=1,
            fingerprint=as_before.fingerprint(),
            experiment=settings,
            checksums=as_before.checksums,
        )
        return [key for key in old_checksums if old_checksums[key] != experiment.checksums[key]]

    def _changed_keys(self, stored: Manifest) -> list[str]:
        return [
            key
            for part in ("experiment", "checksums")
            for key in stored[part] | self.manifest[part]
            if stored[part].get(key) != self.manifest[part].get(key)
            and key not in self._experiment.study.report_keys
        ]

    def _discard(self) -> None:
        """Remove the tasks and outputs of earlier runs."""
        try:
            outputs = self._read_manifest()["outputs"]
        except ModelFileError:
            outputs = _USUAL_OUTPUTS
            self._outputs_unknown = True
        self._remove_outputs(outputs)
        if (self.path / _TASKS).exists():
            shutil.rmtree(self.path / _TASKS)


@contextmanager
def open_result_folder(path: Path, experiment: Experiment, restart: bool) -> Iterator[ResultFolder]:
    """Make or reopen a result folder, and hold its lock during the block. `restart` discards its results."""
    with ExitStack() as stack:
        try:
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path / _LOCK, timeout=0))
            folder = ResultFolder(path, experiment, restart)
        except Timeout as error:
            raise RulewrightError(f"{path}: another run is using this folder.") from error
        except OSError as error:
            raise RulewrightError(f"{path}: cannot write results here: {error.strerror}") from error
        yield folder
