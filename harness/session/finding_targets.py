"""Where each finding is evaluated, and which findings the `expect` option names."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.findings import Finding
from harness.config.settings import Settings
from harness.datasets.registry import DATASETS, Configuration
from harness.datasets.sizes import parse_size
from harness.exceptions import ConfigError, FraudbenchError, format_suggestion
from harness.session.project_files import iter_python_files

OVERALL = "overall"
ALL_SIZES = "all-sizes"
_TEST_PREFIX = "test_"


@dataclass(frozen=True, kw_only=True)
class FindingTarget:
    """A finding at one configuration.

    Attributes
    ----------
    name : str
        The name of the finding's test, without `test_`.
    id : str
        The configuration, as the test id shows it.
    error : str or None
        Why the configuration that the finding names does not exist.
    """

    finding: Finding
    name: str
    id: str
    dataset: str
    size: str
    error: str | None = None

    @property
    def verdict_id(self) -> str:
        """The id in the report and in `expect`."""
        return f"{self.name}[{self.id}]"

    @property
    def uses_built_in_data(self) -> bool:
        """Whether this is a built-in finding about the built-in datasets."""
        return self.finding.kind != "user" and self.dataset in (OVERALL, *DATASETS)

    def is_expected(self, expected_findings: Iterable[str]) -> bool:
        """Return whether `expected_findings` names this finding, here or at every configuration."""
        return any(name.removeprefix(_TEST_PREFIX) in (self.name, self.verdict_id) for name in expected_findings)


def list_finding_targets(
    finding: Finding, test_name: str, settings: Settings, configurations: Sequence[Configuration]
) -> list[FindingTarget]:
    """Return a target for each configuration that `finding` names, or else for each selected one."""

    def create_target(target_id: str, dataset: str, size: str, error: str | None = None) -> FindingTarget:
        name = test_name.removeprefix(_TEST_PREFIX)
        return FindingTarget(finding=finding, name=name, id=target_id, dataset=dataset, size=size, error=error)

    def resolve_target(location: str) -> FindingTarget:
        if location == OVERALL:
            return create_target(location, OVERALL, ALL_SIZES)
        if location in settings.known_datasets:
            selected_sizes = [each.size for each in configurations if each.dataset.name == location]
            sizes = settings.known_datasets[location].sizes or selected_sizes or ["full"]
            return create_target(location if finding.kind == "user" else f"{location}-{ALL_SIZES}", location, sizes[-1])
        dataset, _, size = location.rpartition("-")
        if dataset not in settings.known_datasets:
            suggestion = format_suggestion(dataset or location, settings.known_datasets)
            error_message = f"There is no dataset or configuration {location!r}.{suggestion}"
            return create_target(location, dataset, size, error_message)
        try:
            return create_target(location, dataset, parse_size(size))
        except FraudbenchError as error:
            return create_target(location, dataset, size, str(error))

    if finding.targets:
        return [resolve_target(location) for location in finding.targets]
    return [create_target(each.id, each.dataset.name, each.size) for each in configurations]


def check_expected_findings(
    settings: Settings, targets: Collection[FindingTarget], source_directories: Collection[Path]
) -> None:
    """Raise ConfigError if `expect` names a finding that does not exist, because that entry would never apply.

    A finding that this run did not collect counts as existing if a file in `source_directories` mentions its test, so
    that a narrowed run does not reject it.
    """
    for entry in settings.expected_findings:
        name, bracket, _ = entry.removeprefix(_TEST_PREFIX).partition("[")
        named_targets = [target for target in targets if target.name == name]
        if not named_targets:
            candidates = {target.name for target in targets}
            is_known = _is_mentioned(f"{_TEST_PREFIX}{name}", source_directories)
        else:
            candidates = {target.verdict_id for target in named_targets}
            # A finding that names no configuration has those of the selection.
            is_known = not bracket or any(not t.finding.targets or t.is_expected([entry]) for t in named_targets)
        if not is_known:
            raise ConfigError(
                f"{settings.origins['expect']}: there is no finding {entry!r}."
                f"{format_suggestion(entry, sorted(candidates))}"
            )


def _is_mentioned(identifier: str, directories: Iterable[Path]) -> bool:
    pattern = re.compile(rf"\b{re.escape(identifier)}\b".encode())
    paths = (path for directory in directories for path in iter_python_files(directory) if path.is_file())
    return any(pattern.search(path.read_bytes()) for path in paths)
