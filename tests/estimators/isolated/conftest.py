import os
from pathlib import Path

import numpy as np
import pytest

from speed.checkpoints import RANDOM_CHECKPOINTS


@pytest.fixture(scope="session")
def checkpoint_paths():
    """The tiny checkpoints that the parent test built."""
    directory = Path(os.environ["CHECKPOINT_DIRECTORY"])
    return {name: directory / checkpoint.file for name, checkpoint in RANDOM_CHECKPOINTS.items()}


@pytest.fixture
def sample():
    """Training features, their labels, and test features."""
    features = np.random.default_rng(0).standard_normal((260, 4), dtype=np.float32)
    return features[:60], (features[:60, 0] > 0.3).astype(int), features[60:]
