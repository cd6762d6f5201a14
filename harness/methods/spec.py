"""Descriptions of methods. They import no model library, so listing and collecting are quick."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Literal

from harness.methods.composition import Composition
from harness.utils.hashing import hash_values

type View = Literal["standard", "native", "frame"]
VIEWS: tuple[View, ...] = ("standard", "native", "frame")


class Family(StrEnum):
    """The groups in which reports show methods. The values are stored."""

    BOOSTER = "booster"
    ENSEMBLE = "ensemble"
    SOFT_STUDENT = "soft student"
    TEACHER_AS_FEATURE = "teacher as feature"
    FOUNDATION = "foundation"
    NEURAL = "neural"
    FRAUDGBM = "FraudGBM"
    USER = "yours"
    EXISTING_SCORE = "existing score"


@dataclass(frozen=True, kw_only=True)
class CheckpointInfo:
    """What a result records about a checkpoint."""

    name: str
    file: str
    sha256: str
    published: bool
    non_commercial: bool


@dataclass(frozen=True, kw_only=True)
class Requirements:
    """What a method's own estimator needs.

    Attributes
    ----------
    runtime : {"boosting", "torch", "user"}
        Its subprocess. torch and the boosters each bring an OpenMP runtime, and crash together on macOS.
    packages : tuple of str
        The packages that are not installed everywhere. Without one of them the method is skipped.
    checkpoint : str or None
        The name of its pretrained weights in `checkpoints.CHECKPOINT_SOURCES`.
    uses_accelerator : bool
        Whether it runs on the device that the `device` option resolves to.
    cuda_library : str or None
        The boosting library with which it trains on a GPU if the `device` option is `cuda` or `cuda:N`.
    """

    runtime: Literal["boosting", "torch", "user"] = "boosting"
    packages: tuple[str, ...] = ()
    checkpoint: str | None = None
    uses_accelerator: bool = False
    cuda_library: str | None = None


@dataclass(frozen=True, kw_only=True)
class MethodSpec:
    """A named estimator with its parameters, its input and its requirements.

    Attributes
    ----------
    estimator : str
        `module:Class` of a scikit-learn classifier. Of `random_state`, `n_jobs`, `device`, `checkpoint_path` and
        `memory_limit`, it receives those that its constructor declares.
    params : mapping
        Its other constructor arguments.
    view : {"standard", "native", "frame"} or None
        Its preprocessing. None leaves the choice to a user's factory.
    uses_history, uses_text : bool
        Whether its estimator receives the table's history features and its text columns.
    input_column : str or None
        The only column that its estimator receives. It need not be a feature.
    composition : Composition or None
        How it uses the scores of `base_methods`.
    relative_fit_time : float
        The nominal fit time of its own estimator, in units of XGB_default's.
    is_declared : bool
        Whether its name comes from pyproject.toml.
    runs_by_default : bool
        Whether it runs when no method is named.
    """

    name: str
    family: Family
    estimator: str
    params: Mapping[str, object] = field(default_factory=dict, hash=False)
    view: View | None = "standard"
    uses_history: bool = True
    uses_text: bool = True
    input_column: str | None = None
    composition: Composition | None = None
    base_methods: tuple[MethodSpec, ...] = ()
    requirements: Requirements = field(default_factory=Requirements)
    relative_fit_time: float = 1.0
    in_study: bool = True
    is_declared: bool = False
    runs_by_default: bool = True

    @cached_property
    def key(self) -> str:
        """A hash of everything in this specification that affects scores. Names do not."""
        base_keys = [base.key for base in self.base_methods]
        params = sorted(self.params.items())
        inputs = self.view, self.uses_history, self.uses_text, self.input_column
        return hash_values(self.estimator, params, inputs, self.composition, self.requirements, base_keys)

    @property
    def factory(self) -> str | None:
        """`module:factory` if this is a user's model."""
        factory = self.params.get("factory")
        return None if factory is None else str(factory)

    @property
    def checkpoint_names(self) -> list[str]:
        """The checkpoints that this method and its dependencies need."""
        names = (method.requirements.checkpoint for method in self.iter_dependencies())
        return list(dict.fromkeys(name for name in names if name))

    @property
    def uses_features(self) -> bool:
        """Whether its own estimator receives columns of the table, rather than base scores alone."""
        return self.composition is None or self.composition.uses_features

    @property
    def predicts_with_torch(self) -> bool:
        """Whether scoring a new row runs a model of the torch runtime."""
        if self.requirements.runtime == "torch":
            return True
        if self.composition is None or not self.composition.predicts_with_bases:
            return False
        return any(base.predicts_with_torch for base in self.base_methods)

    def iter_dependencies(self) -> Iterator[MethodSpec]:
        """Yield this method, and every method that it is built on."""
        yield self
        for base in self.base_methods:
            yield from base.iter_dependencies()
