"""Baselines: pytest-benchmark's saved runs, in which each fit entry carries its case's v4 document."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.exceptions import FraudbenchError, get_first_line
from harness.results.models import CaseResult
from harness.results.output_directory import OutputDirectory
from harness.results.serialization import DESERIALIZATION_ERRORS, decode_cases, encode_cases
from harness.utils.io import read_json

BENCHMARK_KEY = "fraudbench"
CREATE_BASELINE_HINT = (
    "Make one with: pytest benchmarks --benchmark-save=baseline (and the selection that you want gated)."
)

_SAVED_RUN_STEM = re.compile(r"(?P<number>\d{4,})_(?P<name>.*)")


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """A stored run to compare with.

    Attributes
    ----------
    cases : dict of str to CaseResult
        By case id, without predictions.
    entries : list of dict
        pytest-benchmark's own entries, for its table. An output directory has none.
    invalid_reason : str or None
        Why the run may be a candidate but not a baseline.
    """

    path: Path
    cases: dict[str, CaseResult]
    entries: list[dict[str, Any]] = field(default_factory=list)
    invalid_reason: str | None = None


def find_baseline(name: str | None, storage_directory: Path, machine_id: str) -> Path:
    """Return the file `name`, or the latest saved run with that number or name. Runs of `machine_id` come first.

    The choice ignores the content, so a damaged run is reported by `load_baseline` rather than passed over.
    """
    if name and Path(name).is_file():
        return Path(name)
    stem_matches = {path: _SAVED_RUN_STEM.fullmatch(path.stem) for path in storage_directory.glob("**/*.json")}
    saved_runs = {path: match for path, match in stem_matches.items() if match}
    matches = [path for path, match in saved_runs.items() if name in (None, *match.groups(), path.name, path.stem)]
    if not matches:
        matches = [path for path in saved_runs if path.match(f"{name}*")]
    if matches:
        return max(matches, key=lambda path: (path.parent.name == machine_id, int(saved_runs[path]["number"]), path))
    if name and Path(name.split("::")[0]).exists():
        raise FraudbenchError(
            f"{name!r} was taken for the name of a baseline, because it follows --benchmark-compare. "
            f"Put the path first: pytest {name} --benchmark-compare"
        )
    description = f"baseline {name!r}" if name else "baseline"
    raise FraudbenchError(f"There is no {description} in {storage_directory}. {CREATE_BASELINE_HINT}")


def _decode_saved_run(path: Path) -> Baseline:
    entries = read_json(path)["benchmarks"]
    extra_infos = [entry["extra_info"] for entry in entries if entry["fullname"].startswith(f"{BENCHMARK_KEY}::")]
    documents = [info[BENCHMARK_KEY] for info in extra_infos if BENCHMARK_KEY in info]
    cases = {case.id: case for document in documents for case in decode_cases(document)}
    measured_ids = {case.id for case in cases.values() if case.is_measured}
    if measured_ids != {info["case"] for info in extra_infos} or not all(entry["stats"]["rounds"] for entry in entries):
        raise ValueError("a case has lost its results")
    invalid_reason = next((info["unfit"] for info in extra_infos if info.get("unfit")), None)
    return Baseline(path=path, cases=cases, entries=entries, invalid_reason=invalid_reason)


def load_baseline(path: Path) -> Baseline:
    """Read a saved run, a --benchmark-json file or an output directory."""
    if path.is_dir():
        run = OutputDirectory(path).read_run(with_scores=False)
        cases = {case.id: case for case in run.cases}
        return Baseline(path=path, cases=cases, invalid_reason=run.invalid_baseline_reason)
    try:
        return _decode_saved_run(path)
    except DESERIALIZATION_ERRORS as error:
        raise FraudbenchError(
            f"The baseline {path} is damaged ({type(error).__name__}: {get_first_line(error)}). "
            f"Restore it, or delete it to use an earlier one. {CREATE_BASELINE_HINT}"
        ) from error


def validate_baseline(baseline: Baseline) -> None:
    """Raise FraudbenchError if the run stopped early or failed, so that it holds too few cases or too low a bar."""
    if baseline.invalid_reason:
        raise FraudbenchError(
            f"The run in {baseline.path} cannot be a baseline, because {baseline.invalid_reason}. "
            f"{CREATE_BASELINE_HINT}"
        )


def create_extra_info(case: CaseResult, invalid_reason: str | None, *, with_document: bool = True) -> dict[str, Any]:
    """Return the `extra_info` of a measured case's entry.

    Parameters
    ----------
    case : CaseResult
        The case.
    invalid_reason : str or None
        Why its run must not serve as a baseline.
    with_document : bool
        True for the fit entry, which carries the v4 document and `invalid_reason`. False for the predict entry.
    """
    means = {name: case.mean(name) for name in case.records[0].metrics}
    extra_info = {"case": case.id, "flags": case.flags, **means}
    if with_document:
        extra_info |= {BENCHMARK_KEY: encode_cases([case]), "unfit": invalid_reason}
    return extra_info


def sanitize_benchmark_json(document: dict[str, Any]) -> None:
    """Remove the host name, the branch and git's error output from pytest-benchmark's document, in place.

    The first two keys stay with empty values, for tools that expect them.
    """
    machine_info, commit_info = document.get("machine_info", {}), document.get("commit_info", {})
    if "node" in machine_info:
        machine_info["node"] = ""
    if "branch" in commit_info:
        commit_info["branch"] = ""
    commit_info.pop("error", None)  # it can quote the repository's absolute path
