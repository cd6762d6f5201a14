"""Small generated tables, and helpers that convert and split them as the product does."""

import numpy as np
import pandas as pd

from harness.datasets.cache import DatasetCache
from harness.datasets.registry import DatasetSpec
from harness.events import ignore_event
from harness.splitting.plan import create_split_plan
from harness.splitting.protocol import EvaluationProtocol


def create_claims(row_count=1000, seed=0):
    rng = np.random.RandomState(seed)
    amount, age = rng.lognormal(5, 1, row_count).round(2), rng.randint(18, 80, row_count)
    region = rng.choice(["north", "Süd", "east", "west"], row_count)
    risk = np.log(amount) - age / 25 + (region == "east") + rng.logistic(size=row_count) / 2
    return pd.DataFrame(
        {
            "amount": amount,
            "age": age,
            "region": region,
            "score": np.where(rng.rand(row_count) < 0.2, np.nan, rng.randn(row_count).round(3)),
            "fraud": (risk > np.quantile(risk, 0.8)).astype(int),
        }
    )


def open_table(path, target="fraud", **spec_fields):
    dataset = DatasetSpec(name="table", target=target, path=path, **spec_fields)
    return DatasetCache(None, path.parent / "cache").open_table(dataset, ignore_event)


def create_table(frame, directory, file_name="table.csv", **spec_fields):
    frame.to_csv(directory / file_name, index=False)
    return open_table(directory / file_name, **spec_fields)


def create_plan(frame, directory, max_test_rows=20_000, **spec_fields):
    table = create_table(frame, directory, **spec_fields)
    dataset = DatasetSpec(**{"name": "table", "target": "fraud", **spec_fields})
    return create_split_plan(table, dataset, EvaluationProtocol(max_test_rows=max_test_rows))


def create_payments(row_count=900, seed=0):
    """Return 60 days of payments in random order, in which some cards and merchants have a high fraud rate."""
    rng = np.random.RandomState(seed)
    cards, merchants = rng.randint(120, size=row_count), rng.randint(30, size=row_count)
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.randint(60 * 24, size=row_count), unit="h"),
            "card_id": [f"c{card}" for card in cards],
            "merchant": [f"m{merchant}" for merchant in merchants],
            "country": rng.choice(["DE", "FR", "US"], row_count),
            "amount": rng.lognormal(4, 1, row_count).round(2),
            "fraud": (rng.rand(row_count) < np.where((cards < 20) | (merchants < 3), 0.6, 0.05)).astype(int),
        }
    )
