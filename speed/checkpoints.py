"""Checkpoints with random weights for the real tabpfn and tabicl packages. Their scores are meaningless.

`python -m speed.checkpoints NAME... DIRECTORY` builds them with the libraries' default, full-size architectures.
"""

import argparse
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class RandomCheckpoint:
    """How to build a checkpoint. `architecture` is "tabicl" or one of tabpfn's architecture names."""

    file: str
    architecture: str
    tiny_dimensions: dict[str, int]
    required_dimensions: dict[str, int] = field(default_factory=dict)


_DECODER_GAIN = 4
_TINY_TABICL = {
    "embed_dim": 8, "col_num_blocks": 1, "col_nhead": 1, "col_num_inds": 4, "row_num_blocks": 1,
    "row_nhead": 1, "row_num_cls": 1, "icl_num_blocks": 1, "icl_nhead": 1,
}  # fmt: skip
_TINY_V3 = {
    "embed_dim": 8, "dist_embed_num_blocks": 1, "dist_embed_num_heads": 1, "feat_agg_num_blocks": 1,
    "dist_embed_num_inducing_points": 4, "feat_agg_num_heads": 1, "feat_agg_num_cls_tokens": 1,
    "nlayers": 1, "icl_num_heads": 1, "decoder_head_dim": 8, "decoder_num_heads": 1,
}  # fmt: skip
_TINY_V2 = {"emsize": 8, "nlayers": 1, "nhead": 1}

RANDOM_CHECKPOINTS = {
    "TabICL": RandomCheckpoint(file="random-tabicl.ckpt", architecture="tabicl", tiny_dimensions=_TINY_TABICL),
    "TabPFN": RandomCheckpoint(file="random-tabpfn-v3.ckpt", architecture="tabpfn_v3", tiny_dimensions=_TINY_V3),
    "TabPFN_v2": RandomCheckpoint(file="random-tabpfn-v2.ckpt", architecture="tabpfn_v2", tiny_dimensions=_TINY_V2),
    "TabPFN_v2_5": RandomCheckpoint(
        file="random-tabpfn-v2.5.ckpt", architecture="tabpfn_v2_5", tiny_dimensions=_TINY_V2
    ),
    "TabPFN_v2_6": RandomCheckpoint(
        file="random-tabpfn-v2.6.ckpt", architecture="tabpfn_v2_6", tiny_dimensions=_TINY_V2
    ),
    "TabPFN_v3_5": RandomCheckpoint(
        file="random-tabpfn-v3.5.safetensors",
        architecture="tabpfn_v3_5",
        tiny_dimensions=_TINY_V3,
        required_dimensions={"num_buckets": 32},  # the regression head, which this architecture always builds
    ),
}


def build_checkpoint(name: str, directory: Path, *, tiny: bool = True) -> Path:
    """Write the checkpoint `name` of `RANDOM_CHECKPOINTS` into `directory`, and return its path. It imports torch."""
    import torch

    checkpoint = RANDOM_CHECKPOINTS[name]
    dimensions = checkpoint.required_dimensions | (checkpoint.tiny_dimensions if tiny else {})
    if checkpoint.architecture == "tabicl":
        from harness.estimators import _tabicl_compat

        torch.manual_seed(0)
        network, metadata = _tabicl_compat.create_network(dimensions)
        save_checkpoint = torch.save
    else:
        from harness.estimators import _tabpfn_compat

        torch.manual_seed(0)
        network, metadata = _tabpfn_compat.create_network(checkpoint.architecture, dimensions)
        save_checkpoint = _tabpfn_compat.save_checkpoint
    for weights in network.parameters():
        if weights.ndim > 1 and not weights.any():  # left at zero, these make all scores equal
            torch.nn.init.normal_(weights, std=0.2 if tiny else 0.02)
    if not tiny and hasattr(network, "many_class_decoder"):
        # The decoder averages the training labels by attention, which unrelated projections make uniform.
        decoder = network.many_class_decoder
        key_weights = decoder.k_projection.state_dict()
        decoder.q_projection.load_state_dict({key: _DECODER_GAIN * value for key, value in key_weights.items()})
    path = directory / checkpoint.file
    save_checkpoint(metadata | {"state_dict": network.state_dict()}, path)
    return path


def main() -> None:
    """Build the checkpoints that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=RANDOM_CHECKPOINTS)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--tiny", action="store_true", help="use the smallest dimensions, for tests")
    arguments = parser.parse_args()
    for name in arguments.names:
        build_checkpoint(name, arguments.directory, tiny=arguments.tiny)


if __name__ == "__main__":
    main()
