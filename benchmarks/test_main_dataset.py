"""The study's claims about ieee-cis."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from harness import Claim, Evidence, all_of, finding
from harness.analysis.statistics import claim_large_effect
from harness.analysis.study import COLLAPSE_AUC_LOSS, FAR_HIGHER_RECALL_GAIN, TIE_AUC_MARGIN
from harness.methods.registry import list_study_methods

SIZES = ("1k", "2k", "5k", "10k", "20k")
BOOSTERS = list_study_methods("booster")


def iter_rising_auc_claims(evidence: Evidence, method: str) -> Iterator[Claim]:
    """Yield the claims that the AUC is higher at the last size than at the first, and falls at no step."""
    aucs = [evidence.size(size).auc(method) for size in SIZES]
    yield aucs[-1] > aucs[0]
    for earlier, later in pairwise(aucs):
        # p_for=0 makes a step pass unless its interval shows a fall.
        yield replace(later >= earlier, p_for=0.0)


@finding("ieee-cis-20k", article="TabPFN 0.6924, XGB_fast 0.18 higher", kind="headline")
def test_shallow_xgboost_beats_tabpfn(evidence: Evidence) -> Claim:
    """XGB_fast beats TabPFN."""
    return evidence.auc("XGB_fast") > evidence.auc("TabPFN")


@finding("ieee-cis-20k", article="boosters 0.87 to 0.88, TabICL 0.7298, TabPFN 0.6924; d above 20", kind="headline")
def test_boosters_beat_foundation_models(evidence: Evidence) -> Iterator[Claim]:
    """Every booster beats both foundation models, with a large Cohen's d."""
    return (
        claim_large_effect(evidence.auc(booster), evidence.auc(model))
        for model in ("TabPFN", "TabICL")
        for booster in BOOSTERS
    )


@finding("ieee-cis", article="a steady rise to between 0.87 and 0.88", kind="headline")
def test_boosters_rise_with_size(evidence: Evidence) -> Iterator[Claim]:
    """Every booster's AUC rises from 1k to 20k rows."""
    return (claim for booster in BOOSTERS for claim in iter_rising_auc_claims(evidence, booster))


@finding("ieee-cis-20k", article="the premise of a prediction; the study tuned no model")
def test_tuning_raises_auc(evidence: Evidence) -> Iterator[Claim]:
    """Tuning raises every booster's AUC."""
    for library in ("XGB", "CB", "LGB"):
        yield evidence.auc(f"{library}_tuned") > evidence.auc(f"{library}_default")


@finding("ieee-cis-20k", article="a prediction; the study tuned no model")
def test_tuning_widens_the_lead(evidence: Evidence) -> Iterator[Claim]:
    """Tuning widens every booster's lead over both foundation models."""
    for library in ("XGB", "CB", "LGB"):
        # A foundation model's AUC cancels out of the difference between the two leads.
        tuned_auc = evidence.auc(f"{library}_tuned")
        yield tuned_auc > evidence.auc(f"{library}_default")
        yield from (tuned_auc > evidence.auc(model) for model in ("TabPFN", "TabICL"))


@finding("ieee-cis-20k", article="0.7067 at 10k, 0.6924 at 20k")
def test_tabpfn_stops_gaining(evidence: Evidence) -> Claim:
    """TabPFN does not gain from 10k to 20k rows."""
    return evidence.auc("TabPFN") - evidence.size("10k").auc("TabPFN") <= TIE_AUC_MARGIN


@finding("ieee-cis", article="up to 0.7298, 0.12 behind the best booster")
def test_tabicl_rises_but_stays_behind(evidence: Evidence) -> Iterator[Claim]:
    """TabICL's AUC rises with size, and at 20k is still behind the best booster's."""
    yield from iter_rising_auc_claims(evidence, "TabICL")
    yield evidence.auc("TabICL") < max(map(evidence.auc, BOOSTERS), key=lambda auc: auc.mean)


@finding(*(f"ieee-cis-{size}" for size in SIZES), article="within 0.005 at every size")
def test_shallow_xgboost_keeps_up(evidence: Evidence) -> Claim:
    """XGB_fast is at most 0.005 AUC behind XGB_default."""
    return evidence.auc("XGB_fast") - evidence.auc("XGB_default") >= -0.005


@finding("ieee-cis-5k", article="first, with 0.8438 against XGB_default's 0.8382")
def test_soft_labels_win(evidence: Evidence) -> Iterator[Claim]:
    """XGBoost taught by TabPFN beats every plain booster."""
    return (evidence.auc("XGB_soft_distill_pfn") > evidence.auc(booster) for booster in BOOSTERS)


@finding("ieee-cis-20k", article="no lead is left")
def test_soft_labels_stop_winning(evidence: Evidence) -> Claim:
    """XGBoost taught by TabPFN is no longer ahead of XGB_default."""
    return evidence.auc("XGB_soft_distill_pfn") - evidence.auc("XGB_default") <= TIE_AUC_MARGIN


@finding("ieee-cis-20k", article="3.7 times faster")
def test_shallow_xgboost_fits_faster_than_tabpfn(evidence: Evidence) -> Claim:
    """XGB_fast fits faster than TabPFN."""
    return evidence.fit_time("XGB_fast").log() < evidence.fit_time("TabPFN").log()


def claim_collapse(evidence: Evidence, variant: str, *, collapses: bool) -> Claim:
    """Return the claim that both students with the name suffix `variant` collapse, or that neither does."""
    losses = [
        evidence.auc(f"{name}_default") - evidence.auc(f"{name}_teacher_as_feature{variant}") for name in ("XGB", "CB")
    ]
    return all_of(loss >= COLLAPSE_AUC_LOSS if collapses else loss < COLLAPSE_AUC_LOSS for loss in losses)


@finding("ieee-cis-1k", "ieee-cis-20k", article="a collapse at both sizes, to 0.3429 at 20k")
def test_out_of_fold_teachers_collapse(evidence: Evidence) -> Claim:
    """Teachers' out-of-fold scores as features make XGBoost and CatBoost collapse."""
    return claim_collapse(evidence, "", collapses=True)


@finding("ieee-cis-1k", "ieee-cis-20k", article="a collapse at both sizes, to 0.3429 at 20k")
def test_in_sample_teachers_collapse(evidence: Evidence) -> Claim:
    """Teachers' in-sample scores as features make XGBoost and CatBoost collapse."""
    return claim_collapse(evidence, "_insample", collapses=True)


@finding("ieee-cis-5k", article="CatBoost 0.8431")
def test_out_of_fold_teachers_do_no_harm(evidence: Evidence) -> Claim:
    """Teachers' out-of-fold scores as features cause no collapse at this size."""
    return claim_collapse(evidence, "", collapses=False)


@finding("ieee-cis-5k", article="CatBoost 0.8431")
def test_in_sample_teachers_do_no_harm(evidence: Evidence) -> Claim:
    """Teachers' in-sample scores as features cause no collapse at this size."""
    return claim_collapse(evidence, "_insample", collapses=False)


@finding("ieee-cis-20k", article="43.9% against 12.5%")
def test_stack_catches_far_more_than_tabpfn(evidence: Evidence) -> Claim:
    """LogisticMeta_5 far exceeds TabPFN's recall at 1% FPR."""
    return evidence.recall("LogisticMeta_5") - evidence.recall("TabPFN") >= FAR_HIGHER_RECALL_GAIN


@finding("ieee-cis-5k", article="0.0013 apart")
def test_catboost_student_ties_xgboost_student(evidence: Evidence) -> Claim:
    """CatBoost taught by TabICL ties XGBoost taught by TabPFN."""
    return (evidence.auc("CB_soft_distill_icl") - evidence.auc("XGB_soft_distill_pfn")).within(TIE_AUC_MARGIN)


@finding("ieee-cis-5k", article="both below XGB_default's 0.8382")
def test_lightgbm_students_trail(evidence: Evidence) -> Iterator[Claim]:
    """Both soft LightGBM students trail XGB_default."""
    return (evidence.auc(f"LGB_soft_distill_{teacher}") < evidence.auc("XGB_default") for teacher in ("pfn", "icl"))


@finding("ieee-cis-5k", article="above the best student's 0.8451")
def test_stack_beats_every_student(evidence: Evidence) -> Iterator[Claim]:
    """LogisticMeta_5 beats every student."""
    students = list_study_methods("soft student", "teacher as feature")
    return (evidence.auc("LogisticMeta_5") > evidence.auc(student) for student in students)
