"""The built-in methods."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from harness.exceptions import ConfigError
from harness.methods.composition import Averaging, Distillation, Stacking, TeacherFeatures
from harness.methods.spec import Family, MethodSpec, Requirements, View

_DEEP = {"n_estimators": 200, "max_depth": 6}
_SHALLOW = {"n_estimators": 50, "max_depth": 3}
_SOFT = _DEEP | {"soft_labels": True}
DEFAULT_TRIAL_COUNT = 30

_BOOSTING = "harness.estimators.boosting"
_ENSEMBLE = "harness.estimators.ensemble"
_FOUNDATION = "harness.estimators.foundation"

# By name prefix: the estimator class, its fit time with the deep parameters, and its requirements.
_BOOSTING_LIBRARIES = {
    "XGB": ("XGBoostClassifier", 1, Requirements(cuda_library="xgboost")),
    "CB": ("CatBoostClassifier", 4, Requirements(packages=("catboost",), cuda_library="catboost")),
    "LGB": ("LightGBMClassifier", 1, Requirements(cuda_library="lightgbm")),
}


def _create_booster(
    library: str, suffix: str, params: dict[str, Any], family: Family = Family.BOOSTER, **fields: Any
) -> MethodSpec:
    class_name, deep_fit_time, requirements = _BOOSTING_LIBRARIES[library]
    return MethodSpec(
        name=f"{library}_{suffix}",
        family=family,
        estimator=f"{_BOOSTING}:{class_name}",
        params=params,
        requirements=requirements,
        relative_fit_time=deep_fit_time * params["n_estimators"] / _DEEP["n_estimators"],
        **fields,
    )


def _create_tuned_booster(library: str) -> MethodSpec:
    class_name, deep_fit_time, requirements = _BOOSTING_LIBRARIES[library]
    return MethodSpec(
        name=f"{library}_tuned",
        family=Family.BOOSTER,
        estimator=f"harness.estimators.tuning:Tuned{class_name}",
        params={"trial_count": DEFAULT_TRIAL_COUNT},
        requirements=replace(requirements, packages=(*requirements.packages, "optuna")),
        relative_fit_time=deep_fit_time * DEFAULT_TRIAL_COUNT,
        in_study=False,
        runs_by_default=False,
    )


def _create_foundation_model(name: str, class_name: str, checkpoint: str, **fields: Any) -> MethodSpec:
    return MethodSpec(
        name=name,
        family=Family.FOUNDATION,
        estimator=f"{_FOUNDATION}:{class_name}",
        requirements=Requirements(runtime="torch", checkpoint=checkpoint, uses_accelerator=True),
        relative_fit_time=50,
        **fields,
    )


def _create_average(name: str, family: Family, *base_methods: MethodSpec) -> MethodSpec:
    return MethodSpec(
        name=name,
        family=family,
        estimator=f"{_ENSEMBLE}:MeanClassifier",
        composition=Averaging(),
        base_methods=base_methods,
        relative_fit_time=0,
    )


def _iter_stacks(meta_suffix: str, average_suffix: str, *bases: MethodSpec, in_study: bool) -> Iterator[MethodSpec]:
    for name, estimator, params in (
        (f"LogisticMeta{meta_suffix}", f"{_ENSEMBLE}:LogisticClassifier", {}),
        (f"XGBMeta{meta_suffix}", f"{_BOOSTING}:XGBoostClassifier", _SHALLOW | {"balanced": False}),
        (f"WeightedAvg{average_suffix}", f"{_ENSEMBLE}:WeightedAverageClassifier", {}),
    ):
        yield MethodSpec(
            name=name,
            family=Family.ENSEMBLE,
            estimator=estimator,
            params=params,
            composition=Stacking(),
            base_methods=bases,
            relative_fit_time=0.1,
            in_study=in_study,
        )


def _create_soft_student(library: str, teacher_suffix: str, teacher: MethodSpec, **fields: Any) -> MethodSpec:
    fields |= {"composition": Distillation(), "base_methods": (teacher,)}
    return _create_booster(library, f"soft_distill_{teacher_suffix}", _SOFT, Family.SOFT_STUDENT, **fields)


def _create_feature_student(library: str, suffix: str, *teachers: MethodSpec, in_sample: bool = False) -> MethodSpec:
    return _create_booster(
        library,
        f"teacher_as_feature{suffix}",
        _DEEP,
        Family.TEACHER_AS_FEATURE,
        composition=TeacherFeatures(in_sample=in_sample),
        base_methods=teachers,
        in_study=not suffix,
    )


def _iter_methods() -> Iterator[MethodSpec]:
    xgb, catboost, lgb = (_create_booster(library, "default", _DEEP) for library in _BOOSTING_LIBRARIES)
    xgb_fast = _create_booster("XGB", "fast", _SHALLOW)
    lgb_fast = _create_booster("LGB", "fast", _SHALLOW)
    # CatBoost's own choice of this parameter makes a short fit's scores depend on the thread count.
    catboost_fast = _create_booster("CB", "fast", _SHALLOW | {"library_params": {"leaf_estimation_iterations": 1}})
    yield from (xgb, xgb_fast, catboost, catboost_fast, lgb, lgb_fast)
    yield from map(_create_tuned_booster, _BOOSTING_LIBRARIES)
    yield MethodSpec(
        name="FraudGBM",
        family=Family.FRAUDGBM,
        estimator="harness.methods.fraudgbm:FraudGBM",
        params={"parse_text": False},  # the frame view is already typed
        view="frame",
        relative_fit_time=6,
        in_study=False,
    )

    tabpfn = _create_foundation_model("TabPFN", "TabPFNAdapter", "TabPFN")
    tabicl = _create_foundation_model("TabICL", "TabICLAdapter", "TabICL")
    yield from (tabpfn, tabicl)
    yield _create_foundation_model("TabICL_FT", "FineTunedTabICLAdapter", "TabICL")
    yield _create_foundation_model("TabPFN_v2", "TabPFNAdapter", "TabPFN_v2", in_study=False)
    yield _create_foundation_model("TabPFN_v3_5", "TabPFNAdapter", "TabPFN_v3_5", in_study=False, runs_by_default=False)
    yield _create_foundation_model("TabPFN_native", "TabPFNAdapter", "TabPFN", view="native", in_study=False)
    yield _create_foundation_model("TabICL_native", "TabICLAdapter", "TabICL", view="native", in_study=False)

    yield from _iter_stacks("_GBM", "_GBM", xgb, catboost, lgb, xgb_fast, lgb_fast, in_study=False)
    yield from _iter_stacks("_5", "", xgb, catboost, lgb, tabpfn, tabicl, in_study=True)
    yield _create_average("PFN_ICL_blend", Family.FOUNDATION, tabpfn, tabicl)

    booster_mean = _create_average("GBM_mean", Family.ENSEMBLE, xgb, catboost, lgb)
    for library in _BOOSTING_LIBRARIES:
        yield _create_soft_student(library, "pfn", tabpfn)
        yield _create_soft_student(library, "icl", tabicl)
    yield _create_soft_student("XGB", "gbm", booster_mean, in_study=False)

    for library in _BOOSTING_LIBRARIES:
        yield _create_feature_student(library, "", tabpfn, tabicl)
    for library in ("XGB", "CB"):
        yield _create_feature_student(library, "_insample", tabpfn, tabicl, in_sample=True)
    yield _create_feature_student("XGB", "_gbm", booster_mean)

    mlp = MethodSpec(
        name="MLP_raw", family=Family.NEURAL, estimator="harness.estimators.mlp:ScaledMLP", relative_fit_time=5
    )
    yield mlp
    yield replace(mlp, name="MLP_teacher", composition=TeacherFeatures(), base_methods=(tabpfn, tabicl))
    yield MethodSpec(
        name="TabM",
        family=Family.NEURAL,
        estimator="harness.estimators.tabm:TabMClassifier",
        requirements=Requirements(runtime="torch", packages=("tabm",), uses_accelerator=True),
        relative_fit_time=100,
        in_study=False,
        runs_by_default=False,
    )


METHODS = {method.name: method for method in _iter_methods()}
# The built-in methods of a default run on a user's table. Each can be exported, and costs one fit per seed.
SHORT_LIST = ("FraudGBM", "XGB_default", "XGB_fast", "CB_default", "LGB_default")


def create_user_method(
    factory: str,
    *,
    name: str | None = None,
    view: View | None = None,
    uses_history: bool = False,
    uses_text: bool = False,
) -> MethodSpec:
    """Return the method for a user's `module:factory`. Without `name`, it is named after the factory."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", factory):
        raise ConfigError(f"{factory!r} is not of the form module:factory.")
    return MethodSpec(
        name=name or re.split(r"[:.]", factory)[-1],
        family=Family.USER,
        estimator="harness.estimators.user:UserModelAdapter",
        params={"factory": factory},
        view=view,
        uses_history=uses_history,
        uses_text=uses_text,
        requirements=Requirements(runtime="user"),
        relative_fit_time=3,
        in_study=False,
        is_declared=name is not None,
    )


def create_score_column_method(column_name: str) -> MethodSpec:
    """Return the method whose scores are an existing column of the table."""
    return MethodSpec(
        name=column_name,
        family=Family.EXISTING_SCORE,
        estimator="harness.estimators.score_column:ScoreColumnClassifier",
        view="frame",
        uses_history=False,
        uses_text=False,
        input_column=column_name,
        relative_fit_time=0,
        in_study=False,
    )


def list_study_methods(*families: str) -> list[str]:
    """Return the names of the study's own methods in `families`, or in all families."""
    study_methods = [method for method in METHODS.values() if method.in_study]
    return [method.name for method in study_methods if not families or method.family in families]
