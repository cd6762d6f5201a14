"""What a worker reports after collection, and the order in which its tests are dispatched."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from harness.execution.graph import estimate_case_cost
from harness.execution.tasks import Case


@dataclass(frozen=True, kw_only=True)
class CollectionSummary:
    """The tests that a run holds. A test id is pytest's node id, or the id of the case or finding.

    Attributes
    ----------
    cases : mapping of str to Case
        By test id.
    excluded_case_ids : frozenset of str
        The cases that the user's own command line leaves out. A gated run may lack only these.
    is_narrowed : bool
        Whether test paths or filters on that command line may explain why no case is collected.
    has_other_benchmarks : bool
        Whether the run holds pytest-benchmark tests that are not fraudbench's.
    task_costs : mapping
        For the progress display: by case id, the tasks of each case that lacks no package, weights or data.
    environment_hash : str
        Equal on remote workers that are interchangeable. Empty on a local worker.
    notices : tuple of str
        Lines to show once, before anything runs.
    error : str or None
        Why the run must not start.
    """

    cases: Mapping[str, Case] = field(default_factory=dict)
    finding_test_ids: tuple[str, ...] = ()
    excluded_case_ids: frozenset[str] = frozenset()
    is_narrowed: bool = False
    has_other_benchmarks: bool = False
    task_costs: Mapping[str, Mapping[Hashable, float]] = field(default_factory=dict)
    environment_hash: str = ""
    notices: tuple[str, ...] = ()
    error: str | None = None

    @property
    def case_ids(self) -> set[str]:
        """The ids of the collected cases."""
        return {case.id for case in self.cases.values()}

    @property
    def is_empty(self) -> bool:
        """Whether there is neither a case nor a finding."""
        return not (self.cases or self.finding_test_ids)

    def plan_batches(self, test_ids: Sequence[str], *, by_configuration: bool) -> list[list[str]]:
        """Divide all `test_ids` into batches for one worker each: the costliest cases first, the findings last.

        With `by_configuration`, the cases of a configuration form one batch.
        """
        costs = {test_id: estimate_case_cost(case) for test_id, case in self.cases.items()}
        by_cost = sorted(costs, key=costs.__getitem__, reverse=True)
        configuration_tests: dict[str, list[str]] = {}
        for test_id in by_cost:
            configuration_tests.setdefault(self.cases[test_id].configuration.id, []).append(test_id)
        own_ids = {*self.cases, *self.finding_test_ids}
        other_ids = [test_id for test_id in test_ids if test_id not in own_ids]

        if by_configuration:
            batches = sorted(
                configuration_tests.values(), key=lambda ids: sum(map(costs.__getitem__, ids)), reverse=True
            )
            batches += [[test_id] for test_id in other_ids]
            return [*batches, list(self.finding_test_ids)] if self.finding_test_ids else batches

        # A configuration's costliest case computes most of its tasks, so workers start on different configurations.
        leading_ids = [ids[0] for ids in configuration_tests.values()]
        ordered_ids = dict.fromkeys([*leading_ids, *by_cost, *other_ids, *self.finding_test_ids])
        return [[test_id] for test_id in ordered_ids]
