"""The hyperparameters that the tuned boosters search, under each library's own names."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class ParameterRange:
    """The inclusive bounds of a parameter, and its value in the first trial. An `int` as `initial` means integers."""

    low: float
    high: float
    initial: float
    is_logarithmic: bool = True


@dataclass(frozen=True, kw_only=True)
class SearchSpace:
    """The parameters of one library.

    Attributes
    ----------
    ranges : mapping of str to ParameterRange
        The parameters to search.
    column_fraction_name : str
        The parameter that samples columns. Its range depends on the column count.
    fixed_params : mapping
        The parameters that all trials and the final model share.
    learning_rate : float
        Of the trials. The final model uses a lower one.
    samples_columns_on_gpu : bool
        Whether the library accepts `column_fraction_name` on a GPU.
    """

    ranges: Mapping[str, ParameterRange]
    column_fraction_name: str
    fixed_params: Mapping[str, object] = field(default_factory=dict)
    learning_rate: float = 0.1
    samples_columns_on_gpu: bool = True

    def get_ranges(self, feature_count: int, *, uses_gpu: bool) -> dict[str, ParameterRange]:
        """Return `ranges` with the column fraction, which is a multiple of `feature_count` ** -0.5."""
        if uses_gpu and not self.samples_columns_on_gpu:
            return dict(self.ranges)
        factors = _COLUMN_FACTOR.low, _COLUMN_FACTOR.high, _COLUMN_FACTOR.initial
        low, high, initial = (min(1.0, factor / math.sqrt(feature_count)) for factor in factors)
        return {**self.ranges, self.column_fraction_name: ParameterRange(low=low, high=high, initial=initial)}


_COLUMN_FACTOR = ParameterRange(low=1.0, high=4.0, initial=2.0)
_LEAF_COUNT = ParameterRange(low=4, high=192, initial=64)
_ROW_FRACTION = ParameterRange(low=0.6, high=1.0, initial=0.9, is_logarithmic=False)
_L2_PENALTY = ParameterRange(low=0.3, high=30.0, initial=1.0)
_MIN_LEAF_HESSIAN = ParameterRange(low=0.02, high=10.0, initial=0.1)

XGBOOST_SPACE = SearchSpace(
    ranges={
        "max_leaves": _LEAF_COUNT,
        "min_child_weight": _MIN_LEAF_HESSIAN,
        "reg_lambda": _L2_PENALTY,
        "subsample": _ROW_FRACTION,
    },
    column_fraction_name="colsample_bytree",
    fixed_params={"max_depth": 0, "grow_policy": "lossguide"},
)
LIGHTGBM_SPACE = SearchSpace(
    ranges={
        "num_leaves": _LEAF_COUNT,
        "min_data_in_leaf": ParameterRange(low=2, high=100, initial=5),
        "min_sum_hessian_in_leaf": _MIN_LEAF_HESSIAN,
        "lambda_l2": _L2_PENALTY,
        "bagging_fraction": _ROW_FRACTION,
    },
    column_fraction_name="feature_fraction",
    # Without feature_pre_filter=False, binned rows cannot be reused with a smaller min_data_in_leaf.
    fixed_params={"max_depth": -1, "bagging_freq": 1, "feature_pre_filter": False},
)
CATBOOST_SPACE = SearchSpace(
    ranges={
        "depth": ParameterRange(low=2, high=9, initial=7, is_logarithmic=False),
        "l2_leaf_reg": _L2_PENALTY,
        "random_strength": ParameterRange(low=0.1, high=5.0, initial=1.0),
        "subsample": _ROW_FRACTION,
    },
    column_fraction_name="rsm",
    fixed_params={
        "grow_policy": "Depthwise",
        "bootstrap_type": "Bernoulli",
        "boost_from_average": True,
        "leaf_estimation_iterations": 1,  # more make the scores depend on the thread count
    },
    learning_rate=0.25,
    samples_columns_on_gpu=False,
)
