"""Fits whichever version of FraudGBM is on the import path. `speed.fraudgbm` runs it with an input and output path."""

import pickle
import sys
import time
from pathlib import Path

from harness import FraudGBM

_PREDICT_REPEAT_COUNT = 3


def main() -> None:
    """Write the scores, and the CPU seconds of the fit and of the fastest prediction."""
    input_path, output_path = map(Path, sys.argv[1:])
    train_features, labels, evaluation_features, seed = pickle.loads(input_path.read_bytes())
    start_time = time.process_time()
    model = FraudGBM(random_state=seed, n_jobs=1).fit(train_features, labels)
    fit_time = time.process_time() - start_time
    predict_times = []
    for _ in range(_PREDICT_REPEAT_COUNT):
        start_time = time.process_time()
        scores = model.predict_proba(evaluation_features)[:, 1]
        predict_times.append(time.process_time() - start_time)
    output_path.write_bytes(pickle.dumps((scores, fit_time, min(predict_times))))


if __name__ == "__main__":
    main()
