"""Every use of the internals of tabicl's fine-tuning, whose import loads transformers and takes seconds."""

from typing import Any, Self
from unittest import mock

import numpy as np
from tabicl import FinetunedTabICLClassifier
from tabicl._finetune import data as finetuning_data

from harness.estimators._tabicl_compat import PreloadedClassifier
from harness.estimators.devices import is_out_of_memory
from harness.utils.typing import Array

_split_stratified = finetuning_data._split_ctx_query


def split_context_and_query(labels: Array, **options: Any) -> tuple[Array, Array]:
    """Split a training batch as tabicl does. The only row of a class, on which tabicl raises, joins the context."""
    is_singleton = np.bincount(labels)[labels] == 1
    other_indices = np.flatnonzero(~is_singleton)
    context, query = _split_stratified(labels[other_indices], **options)
    return np.concatenate([other_indices[context], np.flatnonzero(is_singleton)]), other_indices[query]


class _ValidationClassifier(PreloadedClassifier):
    def predict_proba(self, X: Any) -> Array:
        try:
            return super().predict_proba(X)
        except RuntimeError as error:
            if is_out_of_memory(error):
                # tabicl turns a RuntimeError into a validation score of NaN, and stops the training without an error.
                raise MemoryError(str(error)) from None
            raise


class PreloadedFineTuner(FinetunedTabICLClassifier):
    """tabicl's fine-tuning on a copy of the loaded network. Only the final classifier gets a key-value cache."""

    def fit(self, X: Any, y: Array) -> Self:
        """Fine-tune the network, and fit the final classifier."""
        with mock.patch.object(finetuning_data, "_split_ctx_query", split_context_and_query):
            # The public `fit` only adds a warning that no checkpoints are saved.
            self._fit_impl(X, y, X_val=None, y_val=None, output_dir=None)
        return self

    def _create_inner_estimator(self, *, n_estimators: int, device: Any) -> PreloadedClassifier:
        params = super()._create_inner_estimator(n_estimators=n_estimators, device=device).get_params()
        if n_estimators == self.n_estimators_inference:
            return PreloadedClassifier(**params)
        return _ValidationClassifier(**params | {"kv_cache": False})
