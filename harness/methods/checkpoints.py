"""Locating, downloading and identifying the foundation models' checkpoints."""

import os
import tempfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock, Timeout

from harness.exceptions import ConfigError, UnavailableError
from harness.methods.spec import CheckpointInfo
from harness.utils.environment import NON_INTERACTIVE_ENVIRONMENT, is_offline
from harness.utils.hashing import hash_file

DOWNLOAD_LOCK_TIMEOUT = 3600


@dataclass(frozen=True, kw_only=True)
class CheckpointSource:
    """A published checkpoint on the Hugging Face Hub.

    Attributes
    ----------
    revision : str
        The repository's commit to download from.
    sha256 : str
        The file's hash. Only a file with this hash counts as published.
    non_commercial : bool
        Whether it has Prior Labs' non-commercial licence, which the user must accept before a download.
    """

    package: str
    repository: str
    revision: str
    file: str
    sha256: str
    non_commercial: bool = False


CHECKPOINT_SOURCES = {
    "TabPFN": CheckpointSource(
        package="tabpfn",
        repository="Prior-Labs/tabpfn_3",
        revision="24a16a89d245878b846555110985634aa2e656d7",
        file="tabpfn-v3-classifier-v3_default.ckpt",
        sha256="d0d865d54dfbc524f5703104be90620182dca7e5fb2c16de72e9959ea18f3988",
        non_commercial=True,
    ),
    "TabPFN_v2": CheckpointSource(
        package="tabpfn",
        repository="Prior-Labs/TabPFN-v2-clf",
        revision="f851f2a3c941544733b712d8c0f96dfae9b28862",
        file="tabpfn-v2-classifier-finetuned-zk73skhh.ckpt",
        sha256="cf8c519c01eaf1613ee91239006d57b1c806ff5f23ac1aeb1315ba1015210e49",
    ),
    "TabPFN_v3_5": CheckpointSource(
        package="tabpfn",
        repository="Prior-Labs/tabpfn_3_5",
        revision="06bf2ba35c80a92a3b9abb436b99cf49e7a0365e",
        file="tabpfn-v3.5-20260909.safetensors",
        sha256="ece4d67eadfea42eb0e610df5189bea60cb7f31073d81e9c7a019b76eacf0be3",
        non_commercial=True,
    ),
    "TabICL": CheckpointSource(
        package="tabicl",
        repository="jingang/TabICL",
        revision="4dcd344ece2c00be9e831fdd35bed57b5ad83e19",
        file="tabicl-classifier-v2-20260212.ckpt",
        sha256="bdc7dbd5e4ff21f8f0456fcf90c6b7cdf72dbea960f2d05b19bec19f9b3d4ed0",
    ),
}


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """A checkpoint file on this machine, and what a result records about it."""

    path: Path
    info: CheckpointInfo


def needs_download(name: str, named_path: Path | None, cache_directory: Path) -> bool:
    """Return whether the checkpoint must be downloaded. It imports no model library and makes no network call.

    Raises
    ------
    UnavailableError
        If the packages are not installed, or the download is forbidden.
    ConfigError
        If `named_path` is not a file.
    """
    if not all(find_spec(package) for package in ("torch", CHECKPOINT_SOURCES[name].package)):
        raise UnavailableError(
            "The foundation models are not installed. In a clone of fraudbench, run: pip install '.[foundation]'"
        )
    if named_path and not named_path.is_file():
        raise ConfigError(f"There is no checkpoint file {named_path.name} for {name}.", f"Its path is {named_path}.")
    if named_path or _get_cache_path(name, cache_directory).is_file():
        return False
    _require_network(name)
    return True


def obtain_checkpoint(name: str, named_path: Path | None, cache_directory: Path) -> Checkpoint:
    """Return the file at `named_path`, or else the published checkpoint, downloaded unless the cache has it intact.

    A download of non-commercial weights imports torch.
    """
    if named_path:
        return _describe_checkpoint(name, named_path, hash_file(named_path))
    source = CHECKPOINT_SOURCES[name]
    path = _get_cache_path(name, cache_directory)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path.with_suffix(".lock"), timeout=DOWNLOAD_LOCK_TIMEOUT):
            if not path.is_file() or hash_file(path) != source.sha256:
                _download_checkpoint(name, path)
    except Timeout:
        reason = f"another process has been downloading them for {DOWNLOAD_LOCK_TIMEOUT} s. Stop it"
        raise _create_missing_error(name, reason) from None
    return _describe_checkpoint(name, path, source.sha256)


def _get_cache_path(name: str, cache_directory: Path) -> Path:
    return cache_directory / "weights" / CHECKPOINT_SOURCES[name].file


def _describe_checkpoint(name: str, path: Path, sha256: str) -> Checkpoint:
    info = CheckpointInfo(
        name=name,
        file=path.name,
        sha256=sha256,
        published=sha256 == CHECKPOINT_SOURCES[name].sha256,
        non_commercial=any(source.non_commercial and source.sha256 == sha256 for source in CHECKPOINT_SOURCES.values()),
    )
    return Checkpoint(path=path, info=info)


def _create_missing_error(name: str, reason: str, detail: str = "") -> UnavailableError:
    message = f"No weights for {name}: {reason}, or name a file with --fraud-checkpoint={name}=FILE."
    return UnavailableError(message, detail)


def _require_network(name: str) -> None:
    if is_offline():
        token_remedy = " and set TABPFN_TOKEN" if CHECKPOINT_SOURCES[name].non_commercial else ""
        raise _create_missing_error(name, f"FRAUDBENCH_OFFLINE forbids their download. Unset it{token_remedy}")


def _require_accepted_license(name: str) -> None:
    from harness.estimators import _tabpfn_compat

    if not _tabpfn_compat.has_token():
        reason = "they need a token. Accept the licence at ux.priorlabs.ai and set TABPFN_TOKEN"
        raise _create_missing_error(name, reason)
    try:
        _tabpfn_compat.verify_license(CHECKPOINT_SOURCES[name].repository)
    except Exception as error:
        reason = f"the licence check failed ({type(error).__name__}). Check TABPFN_TOKEN and the network"
        raise _create_missing_error(name, reason, str(error)) from None


def _download_checkpoint(name: str, path: Path) -> None:
    """Download the pinned revision, and move it to `path` only if it has the pinned hash."""
    _require_network(name)
    source = CHECKPOINT_SOURCES[name]
    os.environ.update(NON_INTERACTIVE_ENVIRONMENT)
    if source.non_commercial:
        _require_accepted_license(name)
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        try:
            # This request fails at once without a network, whereas the download retries for minutes.
            get_hf_file_metadata(hf_hub_url(source.repository, source.file, revision=source.revision))
            download = hf_hub_download(source.repository, source.file, revision=source.revision, local_dir=directory)
        except Exception as error:
            reason = f"the download from {source.repository} failed ({type(error).__name__}). Check the network"
            raise _create_missing_error(name, reason, str(error)) from None
        sha256 = hash_file(Path(download))
        if sha256 != source.sha256:
            reason = f"the download from {source.repository} has SHA-256 {sha256}, expected {source.sha256}. Try again"
            raise _create_missing_error(name, reason)
        Path(download).replace(path)
