"""What a finding can ask about results, and how its claims become a verdict."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

from harness.analysis.claims import Claim, all_of
from harness.analysis.estimates import BootstrapCache, Estimate
from harness.datasets.registry import DATASETS
from harness.datasets.sizes import parse_size
from harness.exceptions import FraudbenchError
from harness.metrics.registry import METRICS, create_recall_metric
from harness.results.models import TIME_MEASURES, CaseResult, FindingKind, Flag, Verdict
from harness.splitting.protocol import MIN_TEST_FRAUDS
from harness.utils.system import MIXED_CLUSTER_SYSTEM

_METHODS_MISSING_FLAG = "some methods did not run"
_ONE_SEED_FLAG = "one seed"
_FLAGS_EXCLUDED_FROM_STUDY = (Flag.SYNTHETIC, Flag.UNPUBLISHED)

type FindingFunction = Callable[[Evidence], Claim | Iterable[Claim]]


class MissingResultError(Exception):
    """An input of a finding is filtered out, unmeasured or unsuitable. The verdict is then `not_run`."""


class InsufficientPositivesError(MissingResultError):
    """A dataset's test rows hold too few frauds."""


class ResultSource(Protocol):
    """Provides the results that findings ask for."""

    def get_case(self, dataset: str, size: str, method: str) -> CaseResult:
        """Return a case's result, or raise MissingResultError if the case is filtered out."""

    def list_methods(self) -> list[str]:
        """Return the names of the selected methods."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A function that returns claims, and the configurations or datasets (`targets`) on which to evaluate it."""

    function: FindingFunction
    targets: tuple[str, ...]
    kind: FindingKind
    article: str | None = None

    @property
    def is_from_study(self) -> bool:
        """Whether it restates a claim of the study."""
        return self.kind in ("headline", "study")


@dataclass(kw_only=True)
class _Evaluation:
    """The state that all `Evidence` objects of one evaluation share."""

    finding: Finding
    results: ResultSource
    bootstrap_cache: BootstrapCache
    flags: list[str] = field(default_factory=list)
    insufficient_positives_reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The results at one configuration. Asking for a case that has not run yet runs it.

    Attributes
    ----------
    dataset, size_name : str
        The configuration, such as `claims` and `5k`.
    """

    dataset: str
    size_name: str
    _evaluation: _Evaluation
    _label_suffix: str = ""

    def size(self, size: str) -> Evidence:
        """Return the evidence for the same dataset at another size.

        Parameters
        ----------
        size : str
            A training size, such as `5k` or `full`.
        """
        return replace(self, size_name=parse_size(size), _label_suffix=f" at {size}")

    def auc(self, method: str) -> Estimate:
        """Return the ROC AUC of the method named `method`."""
        return self.get_estimate(method, "roc_auc")

    def average_precision(self, method: str) -> Estimate:
        """Return the average precision of the method named `method`."""
        return self.get_estimate(method, "average_precision")

    def recall(self, method: str, fpr: float = 0.01) -> Estimate:
        """Return the highest recall of any threshold within a false positive rate.

        Parameters
        ----------
        method : str
            The method's name.
        fpr : {0.01, 0.05}
            The false positive rate.
        """
        name = create_recall_metric(fpr).name
        if name not in METRICS:
            raise FraudbenchError(f"Recall is recorded at an FPR of 0.01 and 0.05, not {fpr}.")
        return self.get_estimate(method, name)

    def fit_time(self, method: str) -> Estimate:
        """Return the fit time in seconds of the method named `method`."""
        return self.get_estimate(method, "fit_time")

    def predict_time(self, method: str) -> Estimate:
        """Return the seconds that the method named `method` takes to score the test rows."""
        return self.get_estimate(method, "predict_time")

    def get_estimate(self, method: str, measure: str) -> Estimate:
        """Return the estimate of any recorded metric or time.

        Parameters
        ----------
        method : str
            The method's name.
        measure : str
            A metric's name, such as `roc_auc`, or `fit_time` or `predict_time`.
        """
        case = self.get_case(method)
        if measure in TIME_MEASURES and Flag.REUSED in case.flags:
            self._evaluation.flags.append(Flag.REUSED)
        if measure in TIME_MEASURES and case.machine and case.machine.system == MIXED_CLUSTER_SYSTEM:
            self._evaluation.flags.append(Flag.UNLIKE_MACHINES)
        return self._evaluation.bootstrap_cache.estimate_measure(case, measure, method + self._label_suffix)

    def get_case(self, method: str) -> CaseResult:
        """Return the measured result of the method named `method`, or raise MissingResultError."""
        evaluation = self._evaluation
        case = evaluation.results.get_case(self.dataset, self.size_name, method)
        if not case.is_measured:
            raise MissingResultError(f"{case.id} failed." if case.status == "failed" else case.reason)
        if not case.has_enough_frauds:
            reason = f"{self.dataset} has fewer than {MIN_TEST_FRAUDS} test frauds, too few to judge by."
            if evaluation.finding.kind != "user":
                raise InsufficientPositivesError(reason)
            # Few frauds cannot confirm a user's requirement, but the estimate can still violate it.
            evaluation.insufficient_positives_reason = reason
        for flag in case.flags:
            if flag in _FLAGS_EXCLUDED_FROM_STUDY and evaluation.finding.is_from_study:
                raise MissingResultError(f"The study is never judged on: {flag}.")
        evaluation.flags += [flag for flag in case.flags if flag in (*_FLAGS_EXCLUDED_FROM_STUDY, Flag.PARTIAL)]
        if len(case.records) == 1:
            evaluation.flags.append(_ONE_SEED_FLAG)
        return case

    def list_measured_methods(self, methods: Iterable[str] | None = None) -> list[str]:
        """Return the methods that have results here, or raise MissingResultError if none has.

        Parameters
        ----------
        methods : iterable of str, optional
            The names to consider. By default, all selected methods.
        """
        measured_methods, errors = [], []
        for method in self._evaluation.results.list_methods() if methods is None else methods:
            try:
                measured_methods.append(self.get_case(method).method)
            except MissingResultError as error:
                errors.append(error)
        if not measured_methods:
            raise errors[0] if errors else MissingResultError("No method is selected.")
        if errors and methods is not None:
            self._evaluation.flags.append(_METHODS_MISSING_FLAG)
        return measured_methods

    def list_study_configurations(self, *required_methods: str) -> list[Evidence]:
        """Return the evidence for each configuration of the study's datasets that have enough test frauds.

        Parameters
        ----------
        *required_methods : str
            The methods that must have results on each.
        """
        configurations = []
        for dataset in DATASETS.values():
            if dataset.origin != "study":
                continue
            sizes = [replace(self, dataset=dataset.name, size_name=size) for size in dataset.sizes]
            try:
                # Largest first: a partial copy with too few frauds also lacks sizes, which must not end the finding.
                for evidence in reversed(sizes):
                    for method in required_methods:
                        evidence.get_case(method)
            except InsufficientPositivesError:
                self._evaluation.flags.append(Flag.PARTIAL)
            else:
                configurations += sizes
        if not configurations:
            raise MissingResultError("No configuration has enough test frauds.")
        return configurations


def _create_not_run_verdict(finding: Finding, finding_id: str, reason: str) -> Verdict:
    return Verdict(
        id=finding_id,
        verdict="not_run",
        kind=finding.kind,
        claim=" ".join((finding.function.__doc__ or finding_id).split()),
        observed=reason,
        article=finding.article,
    )


def create_error_verdict(finding: Finding, finding_id: str, error: BaseException) -> Verdict:
    """Return the verdict of a finding that raised. It omits the error's message, which may quote cells or paths."""
    verdict = _create_not_run_verdict(finding, finding_id, f"The finding raised {type(error).__name__}.")
    return replace(verdict, verdict="error", fails_run=True)


def _is_enforced(kind: FindingKind, dataset: str, flags: tuple[str, ...]) -> bool:
    """Return whether a contradiction fails the run."""
    if kind == "user":
        return True
    if Flag.REUSED in flags or Flag.UNLIKE_MACHINES in flags:
        return False
    if kind == "headline":
        return Flag.PARTIAL not in flags
    return kind == "invariant" and dataset in DATASETS


def evaluate_finding(
    finding: Finding,
    finding_id: str,
    *,
    dataset: str,
    size: str,
    results: ResultSource,
    bootstrap_cache: BootstrapCache,
    is_expected: bool = False,
) -> Verdict:
    """Evaluate `finding` at one configuration.

    A user's finding is a requirement, so it is contradicted whenever the point estimate violates it. With
    `is_expected`, a contradiction does not fail the run. The finding's own exceptions propagate: the caller shows
    them on the terminal and records `create_error_verdict`.
    """
    evaluation = _Evaluation(finding=finding, results=results, bootstrap_cache=bootstrap_cache)
    try:
        returned = finding.function(Evidence(dataset=dataset, size_name=size, _evaluation=evaluation))
        claims = list(returned) if isinstance(returned, Iterable) else [returned]
    except MissingResultError as error:
        return _create_not_run_verdict(finding, finding_id, str(error))
    if not claims or not all(isinstance(claim, Claim) for claim in claims):
        raise FraudbenchError(
            f"{finding_id} must return or yield claims, such as evidence.auc('A') > evidence.auc('B')."
        )

    claim = all_of(claims)
    is_violated = finding.kind == "user" and not claim.is_satisfied
    if evaluation.insufficient_positives_reason and not is_violated:
        return _create_not_run_verdict(finding, finding_id, evaluation.insufficient_positives_reason)
    is_contradicted = is_violated or claim.verdict == "contradicted"
    flags = tuple(str(flag) for flag in dict.fromkeys(evaluation.flags))
    return replace(
        _create_not_run_verdict(finding, finding_id, claim.text),
        verdict="contradicted" if is_contradicted else claim.verdict,
        flags=flags,
        fails_run=is_contradicted and not is_expected and _is_enforced(finding.kind, dataset, flags),
        expected=is_contradicted and is_expected,
    )
