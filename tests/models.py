"""A user's models, copied into test projects. Each fit appends a line to fits.log in the working directory.

Environment variables inject faults:

FIT_DELAY        seconds added to each fit
FIRST_FIT_DELAY  seconds added to the first fit of make_slow_once_model
SCORE_NOISE      standard deviation of the noise added to the logits
HANG_SEED        the seed at which make_linear_model starts a child process, writes both ids to `pids` and hangs
"""

import ctypes
import hashlib
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

RIDGE_PENALTY = 1.0
MAX_WARM_UP_ROW_COUNT = 100
RETAINED_ARRAYS = []


class LinearModel:
    def __init__(self, seed, before_fit=None, postprocess=None):
        self.seed = seed
        self.before_fit = before_fit
        self.postprocess = postprocess

    def fit(self, features, labels):
        if len(labels) > MAX_WARM_UP_ROW_COUNT:
            with Path("fits.log").open("a") as log:
                print(self.seed, len(labels), hashlib.sha1(features.tobytes()).hexdigest(), file=log)
            time.sleep(float(os.environ.get("FIT_DELAY", 0)))
            if self.before_fit:
                self.before_fit(self.seed)
        gram = features.T @ features + RIDGE_PENALTY * np.eye(features.shape[1])
        self.weights = np.linalg.solve(gram, features.T @ (labels - labels.mean()))

    def predict_proba(self, features):
        noise = float(os.environ.get("SCORE_NOISE", 0)) * np.random.RandomState(0).randn(len(features))
        probability = 1 / (1 + np.exp(-features @ self.weights - noise))
        if self.postprocess:
            probability = self.postprocess(probability)
        return np.column_stack([1 - probability, probability])


class MemorizingModel(LinearModel):
    """Predicts the label of each training row exactly, and a constant for any other row."""

    def fit(self, features, labels):
        self.labels_by_row = {row.tobytes(): label for row, label in zip(features, labels, strict=True)}

    def predict_proba(self, features):
        probability = np.array([self.labels_by_row.get(row.tobytes(), 0.2) for row in features])
        return np.column_stack([1 - probability, probability])


def _delay_first_fit(seed):
    if not Path("first-fit-done").exists():
        Path("first-fit-done").touch()
        time.sleep(float(os.environ.get("FIRST_FIT_DELAY", 0)))


def _hang_at_seed(seed):
    if seed == int(os.environ.get("HANG_SEED", -1)):
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
        Path("pids").write_text(f"{os.getpid()} {child.pid}\n")
        time.sleep(300)


def _allocate_gibibyte(seed):
    array = np.ones(2**27)
    time.sleep(60)
    return array


def _retain_memory(seed):
    """Imitate an allocator that never returns memory to the operating system."""
    if not RETAINED_ARRAYS:
        RETAINED_ARRAYS.append(np.ones(200 * 2**20, np.uint8))


def _raise_error(seed):
    raise ValueError("injected fit error")


def make_linear_model(seed):
    return LinearModel(seed, _hang_at_seed)


def make_second_model(seed):
    return LinearModel(seed)


def make_slow_once_model(seed):
    return LinearModel(seed, _delay_first_fit)


def make_memorizing_model(seed):
    return MemorizingModel(seed)


def make_segfaulting_model(seed):
    return LinearModel(seed, lambda seed: ctypes.string_at(0))


def make_exiting_model(seed):
    return LinearModel(seed, lambda seed: os._exit(3))


def make_hanging_model(seed):
    return LinearModel(seed, lambda seed: time.sleep(300))


def make_oom_model(seed):
    return LinearModel(seed, _allocate_gibibyte)


def make_leaking_model(seed):
    return LinearModel(seed, _retain_memory)


def make_raising_model(seed):
    return LinearModel(seed, _raise_error)


def make_nan_model(seed):
    return LinearModel(seed, postprocess=lambda probability: probability * np.nan)


def make_constant_model(seed):
    return LinearModel(seed, postprocess=np.zeros_like)


def make_inverted_model(seed):
    return LinearModel(seed, postprocess=lambda probability: 1 - probability)
