"""fraudbench's own expectations. They need no pretrained weights, so every run evaluates them."""

from collections.abc import Iterator

from harness import Claim, Evidence, MissingResultError, finding
from harness.analysis.study import COLLAPSE_AUC_LOSS, TIE_AUC_MARGIN
from harness.methods.registry import METHODS
from harness.results.models import METHOD_FLAGS


@finding(kind="invariant")
def test_no_method_is_below_chance(evidence: Evidence) -> Iterator[Claim]:
    """No method is below chance, deliberate leaks and unpublished checkpoints aside."""
    cases = [evidence.get_case(method) for method in evidence.list_measured_methods()]
    methods = [case.method for case in cases if set(METHOD_FLAGS).isdisjoint(case.flags)]
    if not methods:
        raise MissingResultError("Only methods with a deliberate leak or an unpublished checkpoint ran.")
    return (evidence.auc(method) >= 0.5 for method in methods)


@finding(kind="invariant")
def test_shallow_boosters_fit_faster(evidence: Evidence) -> Iterator[Claim]:
    """Each fast booster fits faster than its default."""
    for library in ("XGB", "CB", "LGB"):
        yield evidence.fit_time(f"{library}_fast").log() < evidence.fit_time(f"{library}_default").log()


@finding(kind="invariant")
def test_stack_matches_its_median_base(evidence: Evidence) -> Claim:
    """The logistic stack is no worse than its median base."""
    stack = evidence.auc("LogisticMeta_GBM")
    bases = sorted(
        (evidence.auc(base.name) for base in METHODS["LogisticMeta_GBM"].base_methods), key=lambda auc: auc.mean
    )
    return stack - bases[len(bases) // 2] >= -TIE_AUC_MARGIN


@finding(kind="invariant")
def test_out_of_fold_students_hold(evidence: Evidence) -> Iterator[Claim]:
    """Students of out-of-fold teachers do not collapse."""
    students = "XGB_soft_distill_gbm", "XGB_teacher_as_feature_gbm"
    return (evidence.auc(student) - evidence.auc("XGB_default") > -COLLAPSE_AUC_LOSS for student in students)


@finding("ieee-cis-20k", kind="invariant")
def test_one_booster_catches_more_than_the_stack(evidence: Evidence) -> Claim:
    """FraudGBM has a higher recall at 1% FPR than the logistic stack."""
    return evidence.recall("FraudGBM") > evidence.recall("LogisticMeta_GBM")
