import errno
import itertools
import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from harness.exceptions import FraudbenchError
from harness.results.layout import LOCK_FILE, MANIFEST_FILE
from harness.results.output_directory import OutputDirectory
from tests.results.stored_runs import FORMAT_4_DIRECTORY, create_run, read_tree, store_run, write_tree

USER_FILES = {
    "notes.txt": b"notes",
    ".lock": b"another tool's lock",
    "scores/vendor.npz": b"vendor scores",
    "scores/parts/mine.npz": b"mine",
    f"scores/parts/{'a' * 24}.npz": b"named like a task file",
    "scores/archive/t-1k.npz": b"archived",
    "v4/notes.json": b"{}",
    "figures/sketch.png": b"sketch",
}
# The files after a run of u-1k alone.
RUN_FILES = {
    *("run.json", "findings.json", "report.md", "v4/u-1k.json", MANIFEST_FILE, LOCK_FILE),
    *("scores/.gitignore", "scores/u-1k.npz", "scores/u-1k.parquet", "scores/parts/u-1k-model.npz"),
    f"scores/{MANIFEST_FILE}",
}


@pytest.fixture(params=["current", "format_4"])
def used_directory(request, tmp_path):
    directory = tmp_path / "output"
    if request.param == "current":
        store_run(directory, create_run("t-1k", "t-2k"))
    else:
        shutil.copytree(FORMAT_4_DIRECTORY / "output", directory)
    return directory


def test_second_run_replaces_only_files_of_first_run(used_directory):
    write_tree(used_directory, USER_FILES)
    store_run(used_directory, create_run("u-1k"))
    tree = read_tree(used_directory)
    assert tree.keys() == RUN_FILES | USER_FILES.keys()
    assert tree.items() >= USER_FILES.items()
    assert tree["scores/.gitignore"] == b"*\n"


def test_acquire_keeps_task_files_until_a_run_does_not_resume(used_directory):
    task_files = read_tree(used_directory / "scores" / "parts")
    assert task_files
    output = store_run(used_directory, create_run("u-1k"), keep_tasks=True)
    assert {name: output.read_task_file(name) for name in task_files} == task_files
    output = store_run(used_directory, create_run("u-1k"))
    assert {output.read_task_file(name) for name in task_files} == {None}
    assert read_tree(used_directory).keys() == RUN_FILES


def test_read_task_file_ignores_user_file(used_directory):
    write_tree(used_directory, USER_FILES)
    assert OutputDirectory(used_directory).read_task_file("mine.npz") is None


@pytest.mark.parametrize(
    "relative_path",
    ["report.md", "run.json", "findings.json", "scores/parts/a.npz", "v4/a.json", "figures/roc.png", "scores", "v4"],
)
@pytest.mark.parametrize("content", [b"mine", b'{"configs": ["a"]}'])
def test_acquire_leaves_foreign_directory_untouched(relative_path, content, tmp_path):
    write_tree(tmp_path, {relative_path: content})
    with pytest.raises(FraudbenchError, match="which fraudbench did not write"):
        OutputDirectory(tmp_path).acquire()
    assert read_tree(tmp_path) == {relative_path: content}


def test_acquire_accepts_directory_with_unrelated_files(tmp_path):
    write_tree(tmp_path, {"notes.txt": b"", "figures/sketch.png": b""})
    store_run(tmp_path, create_run("u-1k"))
    assert read_tree(tmp_path).keys() == RUN_FILES | {"notes.txt", "figures/sketch.png"}


@pytest.mark.parametrize(
    "relative_path",
    ["v4/u-1k.json", "scores/u-1k.npz", "scores/u-1k.parquet", "recommendation.json", "figures/easy-dataset.png"],
)
def test_acquire_reports_conflict_before_deleting(relative_path, used_directory):
    write_tree(used_directory, {relative_path: b"mine"})
    expected = read_tree(used_directory)
    with pytest.raises(FraudbenchError, match=f"holds {relative_path}, which fraudbench did not write"):
        store_run(used_directory, create_run("u-1k"))
    assert read_tree(used_directory).items() >= expected.items()


def test_write_run_refuses_user_file_created_during_run(tmp_path):
    output = OutputDirectory(tmp_path)
    output.acquire()
    write_tree(tmp_path, {"v4/t-1k.json": b"mine"})
    with pytest.raises(FraudbenchError, match="did not write"):
        output.write_run(create_run("t-1k"))
    output.release()
    assert (tmp_path / "v4" / "t-1k.json").read_bytes() == b"mine"


def test_edited_output_is_kept_as_backup(tmp_path, caplog):
    store_run(tmp_path, create_run())
    write_tree(tmp_path, {"report.md": b"first edit"})
    store_run(tmp_path, create_run())
    write_tree(tmp_path, {"report.md": b"second edit"})
    OutputDirectory(tmp_path).write_file("report.md", b"rebuilt")
    expected = {"report.md": b"rebuilt", "report.md.1.bak": b"first edit", "report.md.2.bak": b"second edit"}
    assert read_tree(tmp_path).items() >= expected.items()
    assert "report.md.1.bak" in caplog.text


def test_damaged_task_file_is_replaced_without_backup(tmp_path):
    output = store_run(tmp_path, create_run("u-1k"))
    write_tree(tmp_path, {"scores/parts/u-1k-model.npz": b"damaged"})
    output.write_task_file("u-1k-model.npz", b"refitted")
    assert output.read_task_file("u-1k-model.npz") == b"refitted"
    assert read_tree(tmp_path).keys() == RUN_FILES


@pytest.mark.parametrize("through_link", [False, True])
def test_acquire_refuses_to_delete_input(through_link, tmp_path):
    directory = tmp_path / "output"
    store_run(directory, create_run("t-1k"))
    expected = read_tree(directory)
    input_path = directory / "scores" / "t-1k.parquet"
    if through_link:
        (tmp_path / "table.parquet").symlink_to(input_path)
        input_path = tmp_path / "table.parquet"
    with pytest.raises(FraudbenchError, match="is an input of this run"):
        store_run(directory, create_run("u-1k"), protected_paths=[tmp_path / "absent.csv", tmp_path, input_path])
    assert read_tree(directory) == expected


@pytest.mark.parametrize(
    "entry", ["../outside/file", "{outside}/file", "link/file", "file_link", "v4/../../outside/file"]
)
def test_manifest_entry_cannot_reach_outside(entry, tmp_path):
    directory, outside = tmp_path / "output", tmp_path / "outside"
    write_tree(outside, {"file": b"mine"})
    store_run(directory, create_run())
    (directory / "link").symlink_to(outside)
    (directory / "file_link").symlink_to(outside / "file")
    with (directory / MANIFEST_FILE).open("a") as file:
        file.write("\n" + json.dumps([entry.format(outside=outside), None]))
    store_run(directory, create_run())
    assert read_tree(outside) == {"file": b"mine"}
    assert (directory / "file_link").is_symlink()


def test_legacy_configuration_name_cannot_reach_outside(tmp_path):
    summary = {"fraudbench": 4, "configs": ["../../mine"], "comparison": None}
    write_tree(tmp_path, {"mine.json": b"mine", "output/run.json": json.dumps(summary).encode(), "output/v4/a": b""})
    store_run(tmp_path / "output", create_run())
    assert (tmp_path / "mine.json").read_bytes() == b"mine"


@pytest.mark.parametrize("relative_path", ["v4", "scores", "scores/parts", "report.md", MANIFEST_FILE])
def test_acquire_refuses_symbolic_link(relative_path, tmp_path):
    directory, outside = tmp_path / "output", tmp_path / "outside"
    store_run(directory, create_run())
    outside.mkdir()
    (directory / relative_path).rename(outside / "moved")
    (directory / relative_path).symlink_to(outside / "moved")
    expected = read_tree(outside)
    with pytest.raises(FraudbenchError, match=f"holds {relative_path}, which"):
        store_run(directory, create_run())
    assert read_tree(outside) == expected


def test_checkout_without_scores_is_readable_and_reusable(used_directory):
    shutil.rmtree(used_directory / "scores")
    assert {case.test for case in OutputDirectory(used_directory).read_run().cases} == {None}
    write_tree(used_directory, {"scores/t-1k.npz": b"mine", "scores/claims-500.npz": b"mine"})
    store_run(used_directory, create_run("u-1k"))
    assert read_tree(used_directory).keys() == RUN_FILES | {"scores/t-1k.npz", "scores/claims-500.npz"}


def test_checkout_of_another_run_over_local_scores(tmp_path):
    local, remote = tmp_path / "local", tmp_path / "remote"
    run = create_run("t-1k")
    store_run(local, run)
    store_run(remote, replace(run, cases=[replace(run.cases[0], validation=run.cases[0].test)]))
    shutil.copytree(remote, local, ignore=shutil.ignore_patterns("scores"), dirs_exist_ok=True)
    with pytest.raises(FraudbenchError, match="is not the file that this run wrote"):
        OutputDirectory(local).read_run()
    store_run(local, create_run("u-1k"))
    assert read_tree(local).keys() == RUN_FILES


def test_acquire_refuses_locked_directory(tmp_path):
    first, second = OutputDirectory(tmp_path), OutputDirectory(tmp_path)
    first.acquire()
    first.write_task_file("a.npz", b"task")
    with pytest.raises(FraudbenchError, match="Another run is writing"):
        second.acquire()
    assert first.read_task_file("a.npz") == b"task"
    first.release()
    second.acquire(keep_tasks=True)
    assert second.read_task_file("a.npz") == b"task"
    second.release()


def test_acquire_reports_file_as_output_directory(tmp_path):
    write_tree(tmp_path, {"claims.csv": b"mine"})
    with pytest.raises(FraudbenchError, match="Cannot write to"):
        OutputDirectory(tmp_path / "claims.csv").acquire()


def test_read_run_without_results(tmp_path):
    output = OutputDirectory(tmp_path)
    with pytest.raises(FraudbenchError, match="holds no run"):
        output.read_run()
    output.acquire()
    output.release()
    with pytest.raises(FraudbenchError, match=r"has no results.*--fraud-resume"):
        output.read_run()


@pytest.mark.parametrize("relative_path", ["run.json", "findings.json", "v4/t-1k.json", "scores/t-1k.npz"])
@pytest.mark.parametrize("content", [b"", b"[1]"])
def test_read_run_reports_damage(relative_path, content, tmp_path):
    output = store_run(tmp_path, create_run("t-1k"))
    write_tree(tmp_path, {relative_path: content})
    with pytest.raises(FraudbenchError, match="is damaged"):
        output.read_run()


class KilledError(Exception):
    pass


def inject_fault(monkeypatch, operation_index, error):
    """Make file operation number `operation_index` and all later ones raise. A write leaves a part of its bytes."""
    counter = itertools.count()
    original_open = Path.open

    def patch_operation(name):
        original = getattr(Path, name)

        def run_operation(path, *args, **kwargs):
            if next(counter) >= operation_index:
                raise error
            return original(path, *args, **kwargs)

        monkeypatch.setattr(Path, name, run_operation)

    def open_file(path, mode="r", *args, **kwargs):
        if mode == "ab" and next(counter) >= operation_index:
            with original_open(path, mode) as file:
                file.write(b'\n["notes.txt')
            raise error
        return original_open(path, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", open_file)
    patch_operation("write_bytes")
    patch_operation("replace")
    if isinstance(error, KilledError):  # a killed process does not clean up, and a full disk allows deletions
        patch_operation("unlink")


@pytest.mark.parametrize("error", [KilledError(), OSError(errno.ENOSPC, "No space left on device")], ids=repr)
def test_run_recovers_from_fault_at_every_operation(error, used_directory, tmp_path, monkeypatch):
    write_tree(used_directory, USER_FILES)
    interrupted_run, next_run = create_run("t-1k"), create_run("u-1k")
    for operation_index in itertools.count():
        directory = shutil.copytree(used_directory, tmp_path / str(operation_index))
        with monkeypatch.context() as patches:
            inject_fault(patches, operation_index, error)
            output = OutputDirectory(directory)
            try:
                output.acquire()
                output.write_task_file("a.npz", b"task")
                output.write_run(interrupted_run)
                break
            except type(error), FraudbenchError:
                pass
            finally:
                output.release()
        store_run(directory, next_run)
        tree = read_tree(directory)
        assert tree.items() >= USER_FILES.items()
        assert {path for path in tree if not path.endswith(".tmp")} == RUN_FILES | USER_FILES.keys()
    assert operation_index > 20


@pytest.mark.parametrize("seed", range(20))
def test_user_content_survives_any_sequence_of_runs(seed, tmp_path):
    rng = random.Random(seed)
    runs = [create_run("t-1k"), create_run("u-1k"), create_run("t-1k", "u-1k")]
    output_paths = ["report.md", "run.json", "v4/t-1k.json", "scores/u-1k.npz", "scores/t-1k.parquet"]
    store_run(tmp_path, runs[0])
    user_contents = {}
    for step in range(12):
        relative_path = rng.choice([*USER_FILES, *output_paths])
        content = f"user content {step}".encode()
        overwritten = read_tree(tmp_path).get(relative_path)
        user_contents.pop(overwritten, None)
        write_tree(tmp_path, {relative_path: content})
        user_contents[content] = relative_path
        try:
            store_run(tmp_path, rng.choice(runs), keep_tasks=rng.random() < 0.5)
        except FraudbenchError as error:
            if "did not write" not in str(error):
                raise
        paths_by_content = {content: path for path, content in read_tree(tmp_path).items()}
        for content, path in user_contents.items():
            # Only a file of ours that the user has edited may be renamed.
            assert paths_by_content[content] == path or (
                path in output_paths and paths_by_content[content].endswith(".bak")
            )
