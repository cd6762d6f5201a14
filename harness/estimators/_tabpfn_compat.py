"""Every use of tabpfn's internals. tests/estimators/isolated/check_compat.py holds the contract tests."""

import functools
from dataclasses import asdict
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from tabpfn import ModelSpecs, browser_auth, model_loading
from tabpfn.architectures import ARCHITECTURES
from tabpfn.checkpoint import save_as_safetensors
from tabpfn.constants import ModelVersion
from tabpfn.inference_config import InferenceConfig

from harness.estimators.resource_model import LIVE_ACTIVATION_COUNT, Architecture

# Version 3 embeds cells chunk by chunk, and keeps only a few copies of the input itself.
_RESIDENT_INPUT_COPIES = 16
# Version 3.5 caches each column's distribution function: an edge and two counts for at most every training row.
_ECDF_VALUES_PER_CELL = 3


@functools.cache
def load_weights(path: Path) -> ModelSpecs:
    """Return the network in a checkpoint of any version, whatever the file's name. Callers must not modify it."""
    network, _, config, inference_config = model_loading.load_model(path=path, estimator_type="classifier")
    model_loading._load_checkpoint_cached.cache_clear()  # a second copy of the weights
    return ModelSpecs(model=network, architecture_config=config, inference_config=inference_config)


def describe_architecture(weights: ModelSpecs) -> Architecture:
    """Return the dimensions of a loaded network."""
    config = weights.architecture_config
    if hasattr(config, "emsize"):  # versions 2, 2.5 and 2.6, which cache one attention head
        return Architecture(
            cell_width=config.emsize,
            cell_layer_count=config.nlayers,
            cells_attend_to_rows=True,
            resident_values_per_cell=LIVE_ACTIVATION_COUNT * config.emsize,
            cache_values_per_cell=2 * config.nlayers * config.emsize // config.nhead,
        )
    row_width = config.embed_dim * config.feat_agg_num_cls_tokens
    cached_head_count = config.icl_num_kv_heads_test or config.icl_num_kv_heads or config.icl_num_heads
    attention_values = 2 * config.nlayers * cached_head_count * row_width // config.icl_num_heads
    inducing_values = config.dist_embed_num_inducing_points * config.embed_dim
    return Architecture(
        cell_width=config.embed_dim,
        cell_layer_count=config.dist_embed_num_blocks + config.feat_agg_num_blocks,
        row_width=row_width,
        row_layer_count=config.nlayers,
        resident_values_per_cell=_RESIDENT_INPUT_COPIES,
        chunk_cell_count=config.inference_chunk_cells,
        cache_values_per_row=attention_values + config.decoder_num_heads * config.decoder_head_dim,
        cache_values_per_feature=config.dist_embed_num_blocks * inducing_values,
        cache_values_per_cell=_ECDF_VALUES_PER_CELL if hasattr(config, "cell_ecdf_num_buckets") else 0,
    )


def has_token() -> bool:
    """Return whether TABPFN_TOKEN or one of tabpfn's token files holds a token."""
    return bool(browser_auth.get_cached_token())


def verify_license(repository: str) -> None:
    """Raise unless the token's owner has accepted the licence of `repository`.

    On its own, tabpfn would copy an accepted token into a world-readable file, and delete that file if the token
    is rejected.
    """
    with mock.patch.multiple(browser_auth, save_token=lambda token: None, delete_cached_token=lambda: None):
        browser_auth.ensure_license_accepted(hf_repo_id=repository.rpartition("/")[2])


def create_network(architecture_name: str, dimensions: dict[str, int]) -> tuple[Any, dict[str, Any]]:
    """Return a randomly initialized network, and the entries that its checkpoint needs beside the weights."""
    module = ARCHITECTURES[architecture_name]
    config, _ = module.parse_config({"max_num_classes": 10, "num_buckets": 0, **dimensions})
    metadata = {"architecture_name": architecture_name, "config": asdict(config)}
    if architecture_name != "tabpfn_v2":
        # Newer checkpoints hold their own preprocessing settings. These are the newest that the package holds.
        metadata["inference_config"] = asdict(InferenceConfig.get_default("multiclass", ModelVersion.V2_5))
    return module.get_architecture(config), metadata


def save_checkpoint(checkpoint: dict[str, Any], path: Path) -> None:
    """Write a checkpoint in the format that the suffix of `path` names."""
    if path.suffix == ".safetensors":
        save_as_safetensors(checkpoint, path)
    else:
        torch.save(checkpoint, path)
