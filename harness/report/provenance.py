"""Where the data, the checkpoints and the times came from."""

from collections import defaultdict

from harness.datasets.info import DatasetInfo
from harness.methods.spec import CheckpointInfo
from harness.report.document import Block, BulletList, Strong, Text
from harness.report.formatting import format_count
from harness.results.models import CaseResult, Run
from harness.results.serialization import select_representative_case
from harness.splitting.protocol import ProtocolInfo
from harness.utils.system import MachineInfo

_FINGERPRINT_LENGTH = 12


def list_dataset_cases(cases: list[CaseResult]) -> list[CaseResult]:
    """Return, for each dataset, the case that knows most about its table and its protocol."""
    cases_by_dataset = defaultdict(list)
    for case in cases:
        cases_by_dataset[case.dataset].append(case)
    return [select_representative_case(group) for group in cases_by_dataset.values()]


def list_data_notes(data: DatasetInfo) -> list[str]:
    """Return the decisions that were made in reading a table."""
    names_by_reason = defaultdict(list)
    for name, reason in data.excluded_columns.items():
        names_by_reason[reason].append(repr(name))
    exclusions = [f"Left out ({reason}): {', '.join(names)}." for reason, names in names_by_reason.items()]
    return [note for note in (data.positive_note, *exclusions, *data.notes) if note]


def describe_split(protocol: ProtocolInfo) -> str:
    """Return the rule that separates training rows from test rows, as a sentence."""
    parts: list[str] = [protocol.split]
    if protocol.time_column and protocol.split == "time":
        parts = [f"time, by {protocol.time_column!r}"]
    if protocol.gap:
        parts.append(f"gap {protocol.gap}")
    if protocol.group_column:
        parts.append(f"each {protocol.group_column!r} on one side")
    if protocol.window_count > 1:
        parts.append(f"{protocol.window_count} test windows")
    if protocol.test_period:
        parts.append(f"test period {protocol.test_period}")
    return f"Split: {', '.join(parts)}."


def _describe_dataset(data: DatasetInfo, protocol: ProtocolInfo) -> str:
    source = f" from {', '.join(data.files)}" if data.files else ""
    facts = [f"{data.row_count:,} rows, {data.feature_count:,} features and {data.fraud_count:,} frauds{source}."]
    if data.is_partial:
        facts.append("Partial: the provider's copy has another shape.")
    if data.terms:
        facts.append(f"Terms: {data.terms}.")
    facts.append(describe_split(protocol))
    facts.append(f"Seeds: {', '.join(map(str, protocol.seeds))}.")
    facts.append(f"Fingerprint: {data.fingerprint[:_FINGERPRINT_LENGTH]}.")
    if data.origin != "user":  # a user's table has a section for these
        facts.extend(list_data_notes(data))
    return " ".join(facts)


def _describe_checkpoint(checkpoint: CheckpointInfo, device: str | None) -> str:
    state = "as published" if checkpoint.published else "not the published checkpoint, or not confirmed to be"
    text = f"{checkpoint.file}, SHA-256 {checkpoint.sha256}, {state}, on {device}."
    return f"{text} These weights are for non-commercial use only." if checkpoint.non_commercial else text


def _describe_machine(machine: MachineInfo) -> str:
    cores, gigabytes = format_count(machine.core_count, "core"), machine.memory_bytes / 2**30
    hardware = f"{machine.processor}, {cores}, {gigabytes:.0f} GB, {machine.system}"
    layout = f"{format_count(machine.worker_count, 'worker')} with {format_count(machine.thread_count, 'thread')} each"
    libraries = ", ".join(f"{name} {version}" for name, version in machine.libraries.items())
    return f"{hardware}; {layout}; {libraries}."


def build_provenance_blocks(run: Run) -> list[Block]:
    """Return a list with each dataset, checkpoint and machine, and the start time."""
    entries = []
    for case in list_dataset_cases(run.cases):
        if case.data:
            entries.append((case.dataset, _describe_dataset(case.data, case.protocol)))
    for case in run.cases:
        entries.extend((item.name, _describe_checkpoint(item, case.device)) for item in case.checkpoints)
    entries.extend(("Machine", _describe_machine(case.machine)) for case in run.cases if case.machine)
    entries.append(("Started", run.started_at))
    items: list[Text] = [(Strong(f"{label}:"), f" {text}") for label, text in dict.fromkeys(entries)]
    return [BulletList(items)]
