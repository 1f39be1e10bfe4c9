"""The result folder: one experiment's finished tasks, each in a file of its own."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import attrs
from filelock import FileLock, Timeout

from rulewright.errors import ModelFileError, RulewrightError, warn
from rulewright.experiment import Outcome, Task
from rulewright.runtime.files import atomic_writer, read_stored, write_text
from rulewright_app.experiments.loading import Experiment

FORMAT = "rulewright-run"
VERSION = 2

_MANIFEST = "run.json"
_TASKS = "tasks"
_LOCK = ".lock"
_WAY_OUT = "Choose another folder with --out, or discard the old results with --restart."


class ResultFolder:
    """Holds the folder's lock inside a `with` block."""

    def __init__(self, path: Path, experiment: Experiment, restart: bool = False) -> None:
        self.path = path
        self._experiment = experiment
        self._restart = restart
        self._lock = FileLock(path / _LOCK, timeout=0)
        self._lost_track = False  # of which files are ours, on a restart with a damaged manifest
        self.manifest: dict[str, Any] = {}

    def __enter__(self) -> Self:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            try:
                self._open()
            except BaseException:
                self._lock.release()
                raise
        except Timeout as error:
            raise RulewrightError(f"{self.path}: another run is using this folder.") from error
        except OSError as error:
            raise RulewrightError(f"{self.path}: cannot write results here: {error.strerror}") from error
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    @property
    def split_copies(self) -> bool:
        """The folds of version 1 ignored copies, and a run must end with the folds that it began with."""
        return bool(self.manifest["version"] == 1 or self._experiment.settings["split_copies"])

    def finished(self, task: Task) -> Outcome | None:
        """The stored outcome. A task that failed, or whose file is damaged, is to be run again."""
        try:
            stored = json.loads(self._file(task).read_bytes())
            outcome = Outcome(**stored["outcome"])
        except (OSError, ValueError, TypeError, KeyError):
            return None
        return outcome if outcome.status in ("ok", "timeout") else None

    def save(self, task: Task, outcome: Outcome) -> None:
        write_text(
            self._file(task), json.dumps({"key": task.key, "outcome": attrs.asdict(outcome, recurse=False)})
        )

    def write_outputs(self, contents: Mapping[str, str | bytes]) -> None:
        """Replaces what earlier runs wrote."""
        for name in contents:
            if not self._is_output(name):
                raise RulewrightError(
                    f"The study may not write {name!r}: it is outside the folder, or reserved."
                )
        self._remove(set(self.manifest["outputs"]) - set(contents))
        self.manifest["outputs"] = sorted(contents)
        self._write_manifest()
        for name, content in contents.items():
            if isinstance(content, str):
                write_text(self.path / name, content)
            else:
                with atomic_writer(self.path / name) as stream:
                    stream.buffer.write(content)  # type: ignore[attr-defined]

    def is_free(self, name: str) -> bool:
        """False for a file that is there, and that no run is known to have written."""
        return self._lost_track or name in self.manifest["outputs"] or not (self.path / name).exists()

    def _remove(self, outputs: Iterable[Any]) -> None:
        for name in outputs:
            if isinstance(name, str) and self._is_output(name):
                (self.path / name).unlink(missing_ok=True)

    def _is_output(self, name: str) -> bool:
        root = self.path.resolve()
        target = (root / name).resolve()
        return root in target.parents and target.relative_to(root).parts[0] not in (_MANIFEST, _TASKS, _LOCK)

    def _file(self, task: Task) -> Path:
        return self.path / _TASKS / f"{hashlib.sha256(json.dumps(task.key).encode()).hexdigest()[:32]}.json"

    def _open(self) -> None:
        experiment = self._experiment
        self.manifest = {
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
        if not (self.path / _MANIFEST).exists():
            for name in (_TASKS, "results.csv", "report.html"):
                if (self.path / name).exists():
                    raise RulewrightError(f"{self.path} has a {name} that no run made. Choose another --out.")
        elif self._restart:
            self._discard()
        else:
            self._continue(self._read_manifest())
        for partial in [*self.path.glob(".*.partial"), *self.path.glob(f"{_TASKS}/.*.partial")]:
            partial.unlink()
        self._write_manifest()

    def _read_manifest(self) -> dict[str, Any]:
        try:
            old = read_stored(self.path / _MANIFEST, FORMAT, VERSION)
        except ModelFileError as error:
            raise ModelFileError(f"{error}. {_WAY_OUT}") from error
        if any(not isinstance(old.get(key), type(value)) for key, value in self.manifest.items()):
            raise ModelFileError(f"{self.path / _MANIFEST}: the file is damaged. {_WAY_OUT}")
        return old

    def _continue(self, old: dict[str, Any]) -> None:
        """Takes over the `old` manifest, if it is of the same experiment."""
        new = self.manifest
        free, reread = list(self._experiment.study.report_keys), []
        if old["version"] == 1:
            free.append("split_copies")
            # Its files were typed by an older reader. Their bytes tell whether the data has changed.
            earlier = {key: old["checksums"].get(key) for key in self._experiment.readings}
            reread = [key for key, checksum in earlier.items() if checksum != new["checksums"][key]]
            as_before = attrs.evolve(self._experiment, checksums=new["checksums"] | earlier)
            new.update(version=1, fingerprint=as_before.fingerprint(free), checksums=as_before.checksums)
            new["experiment"] = {key: v for key, v in new["experiment"].items() if key != "split_copies"}
        if old["fingerprint"] != new["fingerprint"]:
            changed = [
                key
                for part in ("experiment", "checksums")
                for key in old[part] | new[part]
                if old[part].get(key) != new[part].get(key) and key not in free
            ]
            what = ", ".join(changed[:5]) or "a plugin's version"
            raise RulewrightError(
                f"{self.path} holds results of another experiment (changed: {what}). {_WAY_OUT}"
            )
        if reread:
            warn(
                f"{self.path} was begun by a version that typed some columns differently: {', '.join(reread)}"
            )
        if self._experiment.versions not in old["versions"]:
            warn(f"{self.path} was begun with other library versions; {_MANIFEST} lists them all")
            old["versions"].append(self._experiment.versions)
        new.update(
            versions=old["versions"], outputs=[name for name in old["outputs"] if isinstance(name, str)]
        )

    def _discard(self) -> None:
        try:
            outputs = self._read_manifest()["outputs"]
        except ModelFileError:
            outputs, self._lost_track = ["results.csv", "report.html"], True
        self._remove(outputs)
        if (self.path / _TASKS).exists():
            shutil.rmtree(self.path / _TASKS)

    def _write_manifest(self) -> None:
        write_text(self.path / _MANIFEST, json.dumps(self.manifest, indent=1, ensure_ascii=False) + "\n")
