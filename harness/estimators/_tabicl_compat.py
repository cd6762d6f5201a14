"""Every use of tabicl's internals for inference. tests/estimators/isolated/check_compat.py holds the contract tests."""

import copy
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self
from unittest import mock

import torch
from tabicl import TabICLClassifier
from tabicl._model.inference import InferenceManager
from tabicl._model.kv_cache import KVCache
from tabicl._model.tabicl import TabICL
from tabicl._sklearn import preprocessing

from harness.estimators.devices import get_free_memory
from harness.estimators.power_transform import BlockPowerTransformer
from harness.estimators.resource_model import Architecture
from harness.utils.typing import Array

CPU_CHUNK_CELLS = 4096
"""The cells that one step embeds on a CPU. At the published width, its tensors stay in the processor's cache."""

MIN_CONCURRENT_FIT_ROWS = 5000
"""With fewer training rows, fitting the power transform holds the interpreter lock for most of its time."""

_GROUPED_INPUT_COPIES = 12
_MEBIBYTE = 2**20


class BoundedInferenceManager(InferenceManager):
    """tabicl's batching of independent columns or rows, which also batches on a CPU and respects a memory cap."""

    def get_available_gpu_memory(self) -> float:
        """Return the free device memory in MiB."""
        if self.exe_device.type == "cuda":
            return get_free_memory(str(self.exe_device)) / _MEBIBYTE
        return super().get_available_gpu_memory()

    def __call__(self, forward_fn: Callable[..., Any], inputs: dict[str, Any], **options: Any) -> Any:
        """Return `forward_fn` of `inputs`, whose first tensor has the shape (*batch dimensions, length, width)."""
        if self.exe_device.type != "cpu" or self.enc_name == "tf_icl":
            return super().__call__(forward_fn, inputs, **options)
        *batch_shape, sequence_length, _ = next(iter(inputs.values())).shape
        split_sizes = self.compute_split_sizes(batch_shape, max(1, CPU_CHUNK_CELLS // sequence_length))
        empty_caches = {
            name: cache for name, cache in inputs.items() if isinstance(cache, KVCache) and not cache.is_populated()
        }
        # Each batch of an empty cache must be a new one, also after the first batch has been stored.
        batch_source = inputs | {name: KVCache() for name in empty_caches}
        outputs = None
        for batch, indices in self.create_multidim_batches(batch_source, batch_shape, split_sizes):
            output = self._run_forward(forward_fn, batch)
            if outputs is None:
                outputs = output.new_empty(*batch_shape, *output.shape[len(batch_shape) :])
                for name, cache in empty_caches.items():
                    cache.preallocate(batch[name], tuple(batch_shape))
            outputs[indices] = output
            for name, cache in empty_caches.items():
                cache[indices] = batch[name]
        return outputs


@functools.cache
def load_weights(path: Path) -> TabICLClassifier:
    """Return an unfitted classifier that holds the network in a checkpoint. Callers must not modify it."""
    holder = TabICLClassifier(model_path=path, allow_auto_download=False)
    holder._load_model()
    for stage in (holder.model_.col_embedder, holder.model_.row_interactor, holder.model_.icl_predictor):
        manager = stage.inference_mgr
        stage.inference_mgr = BoundedInferenceManager(manager.enc_name, manager.out_dim, manager.out_no_seq)
    return holder


class PreloadedClassifier(TabICLClassifier):
    """A classifier whose `fit` copies the loaded network, where tabicl's reads the file and builds a new one."""

    def fit(self, X: Any, y: Array) -> Self:
        """Fit the classifier. The power transform, for which a GPU would wait longest, uses torch's thread count."""
        if len(X) < MIN_CONCURRENT_FIT_ROWS:
            return super().fit(X, y)
        create_transformer = functools.partial(BlockPowerTransformer, thread_count=torch.get_num_threads())
        with mock.patch.object(preprocessing, "PowerTransformer", create_transformer):
            return super().fit(X, y)

    def _load_model(self) -> None:
        holder = load_weights(self.model_path)
        self.model_ = copy.deepcopy(holder.model_)
        self.model_config_ = holder.model_config_
        self.model_path_ = holder.model_path_


def describe_architecture(weights: TabICLClassifier) -> Architecture:
    """Return the dimensions of a loaded network."""
    network = weights.model_
    row_width = network.embed_dim * network.row_num_cls
    return Architecture(
        cell_width=network.embed_dim,
        cell_layer_count=network.col_num_blocks + network.row_num_blocks,
        row_width=row_width,
        row_layer_count=network.icl_num_blocks,
        resident_values_per_cell=network.embed_dim + _GROUPED_INPUT_COPIES,
        chunk_cell_count=CPU_CHUNK_CELLS,
        cache_values_per_row=2 * network.icl_num_blocks * row_width,
        cache_values_per_feature=2 * network.col_num_blocks * network.col_num_inds * network.embed_dim,
    )


def create_network(dimensions: dict[str, int]) -> tuple[torch.nn.Module, dict[str, Any]]:
    """Return a randomly initialized network, and the entries that its checkpoint needs beside the weights."""
    return TabICL(**dimensions), {"config": dimensions}
