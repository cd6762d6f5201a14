"""A user's own model, given as `module:factory`."""

import contextlib
import pkgutil
import site
import sys
import sysconfig
import uuid
from pathlib import Path
from typing import Any, Self

import cloudpickle

from harness.estimators.base import FitMetadata
from harness.estimators.devices import detect_active_gpu
from harness.estimators.wrapper import ClassifierAdapter
from harness.exceptions import ConfigError, format_suggestion
from harness.utils.hashing import hash_file, hash_values
from harness.utils.typing import Array

# Distribution versions and harness's own source hash cover the files in these directories.
_UNTRACKED_DIRECTORIES = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[1]),
)


def resolve_factory(factory: str) -> Any:
    """Return the callable that `module:factory` names."""
    module_name, attribute_name = factory.split(":")
    try:
        return pkgutil.resolve_name(factory)
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"Cannot import {factory}: there is no module {error.name!r}. Run from its directory, or set PYTHONPATH."
        ) from None
    except AttributeError:
        if module_name not in sys.modules:
            raise
        names = [name for name in vars(sys.modules[module_name]) if not name.startswith("_")]
        suggestion = format_suggestion(attribute_name, names)
        raise ConfigError(f"Module {module_name} has no {attribute_name!r}.{suggestion}") from None


def create_model(factory: str, seed: int) -> Any:
    """Return the unfitted classifier that a factory builds."""
    model = resolve_factory(factory)(seed)
    if not hasattr(model, "predict_proba") and not hasattr(model, "decision_function"):
        raise ConfigError(
            f"{factory} returned a {type(model).__name__}, which has no predict_proba or decision_function. "
            "It must return a scikit-learn style classifier."
        )
    return model


def hash_model(factory: str, seed: int) -> str:
    """Return a hash of the factory's file and of the unfitted model. It is random if the model cannot be pickled."""
    model = create_model(factory, seed)
    path = getattr(sys.modules[factory.split(":")[0]], "__file__", None)
    try:
        return hash_values(cloudpickle.dumps(model), path and hash_file(Path(path)))
    except Exception:
        return uuid.uuid4().hex


class UserModelAdapter(ClassifierAdapter):
    """The classifier that `factory(random_state)` returns.

    Parameters
    ----------
    factory : str
        `module:factory`.
    """

    def __init__(self, *, factory: str, random_state: int = 0) -> None:
        self.factory = factory
        self.random_state = random_state

    def prepare(self) -> None:
        """Call the factory, unless that has been done."""
        if not hasattr(self, "classifier"):
            self.classifier = create_model(self.factory, self.random_state)

    def warm_up(self, X: Any, y: Array) -> None:
        """Fit and predict, ignoring errors. A model may refuse so few rows, and a real fault fails the real fit."""
        with contextlib.suppress(Exception):
            super().warm_up(X, y)

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the classifier."""
        self.prepare()
        return super().fit(X, y)

    def get_fit_metadata(self) -> FitMetadata:
        """Return the device, the libraries and the source files that this process has used."""
        libraries, source_hashes = {}, {}
        for name, module in list(sys.modules.items()):
            attributes = getattr(module, "__dict__", {})
            version, path = attributes.get("__version__"), attributes.get("__file__")
            if isinstance(version, str) and name.isidentifier() and name not in sys.stdlib_module_names:
                libraries[name] = version
            if isinstance(path, str) and not path.startswith(_UNTRACKED_DIRECTORIES) and Path(path).is_file():
                source_hashes[path] = hash_file(Path(path))
        return FitMetadata(device=detect_active_gpu(), libraries=libraries, source_hashes=source_hashes)
