"""The foundation models, in subprocesses: torch and the boosters must not share a process."""

import shutil
import zipfile
from pathlib import Path

from tests.project import ROOT_DIRECTORY, wait_for_exit

METHOD_NAMES = "TabPFN,TabPFN_v2,TabPFN_v3_5,TabPFN_native,TabICL,TabICL_native,TabICL_FT"
ONE_SMALL_SAMPLE = ("--fraud-device=cpu", "--fraud-sizes=100", "--fraud-seeds=42", "--fraud-threads=1")


def format_checkpoint_options(checkpoints):
    return [f"--fraud-checkpoint={name}={path}" for name, path in checkpoints.items()]


def test_adapters_and_stored_scores_pass_isolated_checks(project, checkpoints):
    options = format_checkpoint_options(checkpoints)
    project.run_pytest(f"--fraud-methods={METHOD_NAMES}", *ONE_SMALL_SAMPLE, *options).assert_success()
    directory = Path(__file__).with_name("isolated")
    process = project.start_process(
        *("-q", "-p", "no:harness.plugin", "-p", "no:cacheprovider", f"--confcutdir={directory}"),
        *sorted(directory.glob("check_*.py")),
        PYTHONPATH=ROOT_DIRECTORY,
        OMP_NUM_THREADS=1,
        CHECKPOINT_DIRECTORY=checkpoints["TabICL"].parent,
    )
    wait_for_exit(process).assert_success()


def test_missing_weights_skip_model_and_dependents(project, checkpoints):
    project.run_pytest("--fraud-methods=TabPFN,XGB_soft_distill_icl,linear").assert_success()
    records = project.read_records_by_method()
    assert [record["status"] for record in records.values()] == ["skipped", "skipped", "ok"]
    assert "TABPFN_TOKEN" in records["TabPFN"]["reason"]
    assert "--fraud-checkpoint=TabICL=FILE" in records["XGB_soft_distill_icl"]["reason"]


def test_case_beyond_timeout_skips_with_estimate(project, checkpoints):
    options = format_checkpoint_options(checkpoints)
    result = project.run_pytest("--fraud-methods=TabICL", "--fraud-timeout=0.001", *options)
    result.assert_failure("1 skipped: Estimated to take", "Pass --fraud-timeout=")


def test_changed_checkpoint_fails_gate_and_is_not_resumed(project, checkpoints):
    path = shutil.copy(checkpoints["TabICL"], project.directory / "icl.ckpt")
    options = ("--fraud-methods=TabICL", *ONE_SMALL_SAMPLE, f"--fraud-checkpoint=TabICL={path}")
    project.run_pytest(*options, "--benchmark-autosave").assert_success()
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = b"revision 2"
    project.run_pytest(*options, "--fraud-gate-quality", "--fraud-resume").assert_failure("(checkpoint TabICL ")
    assert not project.read_records()[0]["reused"]
