"""Boosters whose hyperparameters Optuna chooses on folds of the training rows."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import optuna
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from harness.estimators import search_spaces
from harness.estimators.base import BaseAdapter, FitMetadata
from harness.estimators.boosting import (
    INPUT_CHECKS,
    BoostingClassifier,
    CatBoostClassifier,
    LightGBMClassifier,
    TrainingDataset,
    XGBoostClassifier,
)
from harness.estimators.search_spaces import ParameterRange, SearchSpace
from harness.estimators.validation_folds import select_validation_folds
from harness.splitting.holdout import Fold
from harness.utils.typing import Array

_MAX_FOLD_COUNT = 3
_MAX_TRIAL_TREE_COUNT = 500
_STOPPING_ROUNDS = 15
_RANDOM_TRIAL_COUNT = 8
_PRUNING_FACTOR = 3  # one trial in three continues after its first fold
_MIN_TREE_COUNT = 10
_UNVALIDATED_TREE_COUNT = 50
_SHRINKAGE_FACTOR = 4  # the final model divides the trials' learning rate by this
# The final model needs more trees for that lower rate, and another quarter for the rows that each fold holds out.
_TREE_COUNT_FACTOR = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class _BinnedFold:
    """A fold's training rows, binned once for all trials, and its validation rows."""

    dataset: TrainingDataset
    validation_features: Array
    validation_labels: Array


class TunedBoostingClassifier(BaseAdapter):
    """A booster without class weights, with the parameters that have the lowest mean log loss on validation folds.

    A trial fits on up to three folds with early stopping. It is pruned after the first unless it is in the best third
    so far. The best parameters are then fitted on all rows, with a lower learning rate and more trees. If no fold has
    both classes on both sides, there is no search, and the parameters of the first trial are used.

    Parameters
    ----------
    trial_count : int
        The number of parameter sets to try, pruned ones included.
    device : str
        "cpu" or "cuda:N".

    Attributes
    ----------
    best_estimator_ : BoostingClassifier
        The final model. Prediction uses nothing else.
    best_params_ : dict of str to float
        The searched parameters under the library's names, with `n_estimators` and `learning_rate`.
    trials_ : list of optuna.trial.FrozenTrial
    """

    needs_folds = True
    booster_class: ClassVar[type[BoostingClassifier]]
    search_space: ClassVar[SearchSpace]

    def __init__(self, *, trial_count: int = 30, device: str = "cpu", random_state: int = 0, n_jobs: int = 1) -> None:
        self.trial_count = trial_count
        self.device = device
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def prepare(self) -> None:
        """Import the library."""
        self.booster_class().prepare()

    def warm_up(self, X: Any, y: Array) -> None:
        """Fit and predict with one trial."""
        clone(self).set_params(trial_count=1).fit(X, y).predict_scores(X)

    def fit(self, X: Any, y: Any, folds: Sequence[Fold] | None = None) -> Self:
        """Search the parameters, and fit the final model.

        Parameters
        ----------
        X : array of shape (row count, feature count)
        y : array of shape (row count,)
        folds : sequence of (array, array), or None
            The row indices to fit on and to validate on, earliest fold first. None means stratified random folds.
        """
        if self.trial_count < 1:
            raise ValueError(f"trial_count must be at least 1, not {self.trial_count}.")
        X, y = validate_data(self, X, y, **INPUT_CHECKS)
        labels = self._encode_labels(y)
        ranges = self.search_space.get_ranges(X.shape[1], uses_gpu=self.device != "cpu")
        params = {name: bounds.initial for name, bounds in ranges.items()}
        tree_count, self.trials_ = _UNVALIDATED_TREE_COUNT, []
        selected_folds = select_validation_folds(labels, folds, self.random_state)[:_MAX_FOLD_COUNT]
        if selected_folds:
            study = self._run_search(ranges, params, [self._bin_fold(X, labels, fold) for fold in selected_folds])
            params, tree_count = study.best_params, study.best_trial.user_attrs["tree_count"]
            self.trials_ = study.trials
        schedule = {
            "n_estimators": _TREE_COUNT_FACTOR * max(tree_count, _MIN_TREE_COUNT),
            "learning_rate": self.search_space.learning_rate / _SHRINKAGE_FACTOR,
        }
        self.best_params_ = schedule | params
        self.best_estimator_ = self._create_booster(params).set_params(**schedule).fit(X, y)
        return self

    def predict_scores(self, X: Any) -> Array:
        """Return the probabilities of `classes_[1]`."""
        return self.best_estimator_.predict_scores(X)

    def get_fit_metadata(self) -> FitMetadata:
        """Return the chosen parameters, and the number of trials that ran."""
        return FitMetadata(tuned_params=self.best_params_ | {"trial_count": len(self.trials_)})

    def _create_booster(self, params: Mapping[str, float]) -> BoostingClassifier:
        return self.booster_class(
            n_estimators=_MAX_TRIAL_TREE_COUNT,
            learning_rate=self.search_space.learning_rate,
            balanced=False,
            library_params={**self.search_space.fixed_params, **params},
            device=self.device,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )

    def _bin_fold(self, X: Array, labels: Array, fold: Fold) -> _BinnedFold:
        fit_indices, validation_indices = fold
        return _BinnedFold(
            dataset=self._create_booster({}).build_training_dataset(X[fit_indices], labels[fit_indices]),
            validation_features=X[validation_indices],
            validation_labels=labels[validation_indices],
        )

    def _run_search(
        self, ranges: Mapping[str, ParameterRange], initial_params: dict[str, float], folds: Sequence[_BinnedFold]
    ) -> optuna.Study:
        """Run the trials one after another. Neither time nor thread count affects them."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(
            direction="minimize",
            sampler=optuna.samplers.TPESampler(seed=self.random_state, n_startup_trials=_RANDOM_TRIAL_COUNT),
            pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=_PRUNING_FACTOR),
        )
        study.enqueue_trial(initial_params)
        distributions = {name: _create_distribution(bounds) for name, bounds in ranges.items()}
        for _ in range(self.trial_count):
            self._run_trial(study, study.ask(distributions), folds)
        return study

    def _run_trial(self, study: optuna.Study, trial: optuna.Trial, folds: Sequence[_BinnedFold]) -> None:
        losses, tree_counts = [], []
        for fold in folds:
            if trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                return
            booster = self._create_booster(trial.params)
            X, labels = fold.validation_features, fold.validation_labels
            tree_counts.append(booster.fit_with_early_stopping(fold.dataset, X, labels, _STOPPING_ROUNDS))
            losses.append(log_loss(labels, booster.predict_scores(X)))
            trial.report(statistics.fmean(losses), step=len(losses))
        trial.set_user_attr("tree_count", round(statistics.fmean(tree_counts)))
        study.tell(trial, statistics.fmean(losses))


def _create_distribution(bounds: ParameterRange) -> optuna.distributions.BaseDistribution:
    if isinstance(bounds.initial, int):
        return optuna.distributions.IntDistribution(int(bounds.low), int(bounds.high), log=bounds.is_logarithmic)
    return optuna.distributions.FloatDistribution(bounds.low, bounds.high, log=bounds.is_logarithmic)


class TunedXGBoostClassifier(TunedBoostingClassifier):
    """Tuned XGBoost."""

    booster_class = XGBoostClassifier
    search_space = search_spaces.XGBOOST_SPACE


class TunedLightGBMClassifier(TunedBoostingClassifier):
    """Tuned LightGBM."""

    booster_class = LightGBMClassifier
    search_space = search_spaces.LIGHTGBM_SPACE


class TunedCatBoostClassifier(TunedBoostingClassifier):
    """Tuned CatBoost."""

    booster_class = CatBoostClassifier
    search_space = search_spaces.CATBOOST_SPACE
