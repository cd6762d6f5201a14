"""A run's output directory. Only files that its manifests list are ever deleted or overwritten."""

import hashlib
import itertools
import logging
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from harness.exceptions import FraudbenchError, get_first_line
from harness.results import layout, score_files, serialization
from harness.results.legacy_directory import list_legacy_files
from harness.results.manifest import Manifest, is_contained
from harness.results.models import CaseResult, Run
from harness.utils.hashing import hash_file
from harness.utils.io import encode_json, read_json, write_atomic

logger = logging.getLogger(__name__)


def _is_below(relative_path: str, directory: str) -> bool:
    return relative_path.startswith(f"{directory}/")


def _get_file_identity(path: Path) -> tuple[int, int]:
    """Return what all names of one file share, whatever their case and the links that lead to it."""
    status = path.stat()
    return status.st_dev, status.st_ino


class OutputDirectory:
    """Reads, writes and clears the files of one run.

    The git-ignored scores/ has a manifest of its own, so that either half of the directory can be absent, or be
    replaced by a checkout, without the other.

    Parameters
    ----------
    path : Path
        The directory. It need not exist.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path / layout.LOCK_FILE, timeout=0, thread_local=False)

    def acquire(
        self, *, keep_tasks: bool = False, protected_paths: Iterable[Path] = (), configuration_ids: Iterable[str] = ()
    ) -> None:
        """Lock the directory and delete the files of the previous run.

        Parameters
        ----------
        keep_tasks : bool
            Whether to keep the task files, for a resumed run.
        protected_paths : iterable of Path
            The run's inputs.
        configuration_ids : iterable of str
            The configurations that will be written, so that a conflict with a user's file is found now.

        Raises
        ------
        FraudbenchError
            If the directory is locked, is not writable, or holds an input or a user's file where the run would write.
            A conflict is found before anything is deleted.
        """
        try:
            self._reject_foreign_directory()
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            vars(self).pop("_manifests", None)  # another run may have written until the lock was ours
            for relative_path in layout.list_reserved_paths(*configuration_ids):
                self._reject_foreign_file(relative_path)
            self._reject_blocked_path(f"{layout.TASKS_DIRECTORY}/task")
            self._reject_protected_files(protected_paths)
            self._clear_files(keep_tasks=keep_tasks)
            self.write_file(layout.GITIGNORE_FILE, layout.GITIGNORE_CONTENT)
            self._write_summary(Run(cases=[], is_complete=False), {})
        except Timeout as error:
            raise FraudbenchError(
                f"Another run is writing to {self.path}. Give this one its own --fraud-out."
            ) from error
        except OSError as error:
            self.release()
            raise FraudbenchError(f"Cannot write to {self.path}: {error.strerror or get_first_line(error)}.") from error
        except FraudbenchError:
            self.release()
            raise

    def release(self) -> None:
        """Release the lock, if it is held."""
        self._lock.release()

    def write_file(self, relative_path: str, content: bytes) -> None:
        """Write a file atomically. Raise FraudbenchError if a file that is not ours has its path."""
        self._reject_foreign_file(relative_path)
        manifest = self._get_manifest(relative_path)
        if manifest.owns_file(relative_path) and manifest.is_modified(relative_path):
            self._move_to_backup(relative_path)
        is_task_file = _is_below(relative_path, layout.TASKS_DIRECTORY)
        manifest.append_entry(relative_path, None if is_task_file else hashlib.sha256(content).hexdigest())
        write_atomic(self.path / relative_path, content)

    def write_task_file(self, name: str, content: bytes) -> None:
        """Store a task's result under the file name `name`, for a resumed run."""
        self.write_file(f"{layout.TASKS_DIRECTORY}/{name}", content)

    def read_task_file(self, name: str) -> bytes | None:
        """Return the content of the task file `name`, or None if there is none."""
        relative_path = f"{layout.TASKS_DIRECTORY}/{name}"
        if not self._get_manifest(relative_path).owns_file(relative_path):
            return None
        return (self.path / relative_path).read_bytes()

    def write_run(self, run: Run) -> None:
        """Write the results, the scores and the verdicts. run.json comes last, because readers start from it."""
        score_hashes = {}
        for configuration_id, cases in run.group_by_configuration().items():
            self.write_file(layout.get_results_path(configuration_id), encode_json(serialization.encode_cases(cases)))
            if content := score_files.encode_predictions(cases):
                self.write_file(layout.get_predictions_path(configuration_id), content)
                score_hashes[configuration_id] = hashlib.sha256(content).hexdigest()
        self.write_file(layout.FINDINGS_FILE, encode_json(serialization.encode_verdicts(run.verdicts)))
        self._write_summary(run, score_hashes)

    def read_run(self, *, with_scores: bool = True) -> Run:
        """Return the stored run. Its cases have no predictions if `with_scores` is false or scores/ is absent."""
        if not (self.path / layout.RUN_FILE).is_file():
            raise FraudbenchError(
                f"{self.path} holds no run. Name a directory that --fraud-out wrote, such as reports/latest."
            )
        try:
            summary = serialization.upgrade_summary(read_json(self.path / layout.RUN_FILE))
            cases = []
            for configuration_id in summary["configs"]:
                stored = serialization.decode_cases(read_json(self.path / layout.get_results_path(configuration_id)))
                if with_scores:
                    stored = self._attach_predictions(stored, summary["scores_sha256"].get(configuration_id))
                cases.extend(stored)
            if not cases:
                raise FraudbenchError(
                    f"The run in {self.path} has no results. If it was stopped, rerun it with --fraud-resume."
                )
            verdicts = serialization.decode_verdicts(read_json(self.path / layout.FINDINGS_FILE))
            return serialization.decode_run(summary, cases, verdicts)
        except serialization.DESERIALIZATION_ERRORS as error:
            cause = f"{type(error).__name__}: {get_first_line(error)}"
            raise FraudbenchError(f"The run in {self.path} is damaged ({cause}).") from error

    def _attach_predictions(self, cases: list[CaseResult], expected_sha256: str | None) -> list[CaseResult]:
        relative_path = layout.get_predictions_path(cases[0].configuration_id)
        path = self.path / relative_path
        if not path.exists() or not any(case.is_measured for case in cases):
            return cases
        if expected_sha256 and hash_file(path) != expected_sha256:
            raise ValueError(f"{relative_path} is not the file that this run wrote")
        return score_files.attach_predictions(cases, path)

    def _write_summary(self, run: Run, score_hashes: dict[str, str]) -> None:
        self.write_file(layout.RUN_FILE, encode_json(serialization.encode_summary(run, score_hashes)))

    @cached_property
    def _manifests(self) -> tuple[Manifest, Manifest]:
        """The manifests of the files outside and inside scores/. A missing one is derived from run.json."""
        for directory in (".", layout.SCORES_DIRECTORY):
            self._reject_blocked_path(f"{directory}/{layout.MANIFEST_FILE}")
        outer, inner = Manifest(self.path), Manifest(self.path, layout.SCORES_DIRECTORY)
        if outer.exists and inner.exists:
            return outer, inner
        for relative_path in list_legacy_files(self.path):
            manifest = inner if _is_below(relative_path, layout.SCORES_DIRECTORY) else outer
            if not manifest.exists:
                is_task_file = _is_below(relative_path, layout.TASKS_DIRECTORY)
                manifest.include_file(relative_path, None if is_task_file else hash_file(self.path / relative_path))
        return outer, inner

    def _get_manifest(self, relative_path: str) -> Manifest:
        outer, inner = self._manifests
        return inner if _is_below(relative_path, layout.SCORES_DIRECTORY) else outer

    def _create_conflict_error(self, relative_path: str) -> FraudbenchError:
        return FraudbenchError(
            f"{self.path} holds {relative_path}, which fraudbench did not write. Move it or choose another --fraud-out."
        )

    def _reject_foreign_directory(self) -> None:
        """Raise if no run has used the directory and it holds one of our names, before the lock file is added."""
        if any(manifest.exists or manifest.list_files() for manifest in self._manifests):
            return
        for relative_path in (layout.RESULTS_DIRECTORY, layout.SCORES_DIRECTORY, *layout.list_reserved_paths()):
            if (self.path / relative_path).exists(follow_symlinks=False):
                raise self._create_conflict_error(relative_path)

    def _reject_blocked_path(self, relative_path: str) -> None:
        """Raise if `relative_path` leaves the directory, or passes through a symbolic link or a file."""
        path = PurePosixPath(relative_path)
        for parent in path.parents[:-1]:
            if (self.path / parent).is_symlink() or (self.path / parent).is_file():
                raise self._create_conflict_error(str(parent))
        if not is_contained(self.path, relative_path):
            raise self._create_conflict_error(str(path))

    def _reject_foreign_file(self, relative_path: str) -> None:
        self._reject_blocked_path(relative_path)
        if (self.path / relative_path).exists() and not self._get_manifest(relative_path).owns_file(relative_path):
            raise self._create_conflict_error(relative_path)

    def _reject_protected_files(self, protected_paths: Iterable[Path]) -> None:
        identities = {_get_file_identity(path) for path in protected_paths if path.is_file()}
        for manifest in self._manifests:
            for relative_path in manifest.list_files():
                if _get_file_identity(self.path / relative_path) in identities:
                    raise FraudbenchError(
                        f"{self.path / relative_path} is an input of this run, and also an output that it would "
                        "replace. Copy it elsewhere or choose another --fraud-out."
                    )

    def _clear_files(self, *, keep_tasks: bool) -> None:
        # run.json is deleted first, so that no reader finds it without its files. It is what identifies the files
        # of a directory without manifests, so those are saved before.
        for manifest in self._manifests:
            if not manifest.exists:
                manifest.save_entries()
        for manifest in self._manifests:
            for relative_path in sorted(manifest.list_files(), key=lambda path: path != layout.RUN_FILE):
                if keep_tasks and _is_below(relative_path, layout.TASKS_DIRECTORY):
                    continue
                if manifest.is_modified(relative_path):
                    self._move_to_backup(relative_path)
                elif relative_path != layout.GITIGNORE_FILE:
                    (self.path / relative_path).unlink()
        for manifest in self._manifests:  # after the deletions, which make room on a full disk
            manifest.save_entries()

    def _move_to_backup(self, relative_path: str) -> None:
        """Rename a file of ours that has been edited, because the edits are the user's."""
        path = self.path / relative_path
        candidates = (path.with_name(f"{path.name}.{index}.bak") for index in itertools.count(1))
        backup_path = next(candidate for candidate in candidates if not candidate.exists(follow_symlinks=False))
        path.rename(backup_path)
        logger.warning("%s was changed after fraudbench wrote it, so it is kept as %s.", path, backup_path.name)
