"""ieee-synthetic: a generated table with IEEE-CIS's kinds of column, so that a run needs no network."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from harness.readers.base import TableSource
from harness.utils.typing import Array

ROW_COUNT = 25_000
FRAUD_RATE = 0.035
_DAY_COUNT = 120


def _generate_columns() -> dict[str, pa.Array]:
    # RandomState's stream is frozen, so stored baselines hold across NumPy versions.
    rng = np.random.RandomState(2019)
    columns: dict[str, pa.Array] = {}

    def draw_mask(missing: Array | float) -> Array:
        return rng.rand(ROW_COUNT) < missing if isinstance(missing, float) else missing

    def add_column(name: str, values: Array, missing: Array | float = 0.0) -> Array:
        columns[name] = pa.array(values.round(2) + 0.0, mask=draw_mask(missing))
        return values

    def add_text(name: str, texts: list[str], codes: Array, missing: Array | float) -> None:
        columns[name] = pa.array(texts).take(pa.array(codes, mask=draw_mask(missing)))

    def add_category(name: str, category_count: int, missing: Array | float = 0.0) -> Array:
        """Add a long-tailed category and return its effect on risk."""
        weights = 1 / np.arange(1, category_count + 1) ** 1.3
        codes = rng.choice(category_count, ROW_COUNT, p=weights / weights.sum())
        add_text(name, [f"{name[0].lower()}_{code}" for code in range(category_count)], codes, missing)
        return rng.randn(category_count)[codes]

    seconds = add_column("TransactionDT", np.sort(rng.randint(0, _DAY_COUNT * 86_400, ROW_COUNT)) + 86_400.0)
    elapsed_fraction = seconds / seconds[-1]
    amount = np.log(add_column("TransactionAmt", rng.lognormal(4.3, 0.9, ROW_COUNT))) - 4.3
    product, domain = add_category("ProductCD", 5), add_category("P_emaildomain", 40, 0.16)
    card = rng.zipf(1.25, ROW_COUNT) % 3000
    add_column("card1", 1000.0 + rng.permutation(3000)[card])
    add_column("card2", 100.0 + card % 500, 0.02)
    add_category("card4", 4, 0.01)
    credit = add_category("card6", 2, 0.01)
    add_column("addr1", 100.0 + rng.randint(0, 330, ROW_COUNT), 0.11)
    add_column("dist1", np.floor(rng.exponential(90, ROW_COUNT)), 0.6)

    velocity, age, latent = rng.randn(3, ROW_COUNT)
    for number in range(1, 9):
        add_column(f"C{number}", np.floor(np.exp(0.9 * velocity + 0.12 * number * rng.randn(ROW_COUNT))))
    for number in range(1, 7):
        days = np.floor(np.exp(3 + age + 0.2 * number * rng.randn(ROW_COUNT)) * (1 + elapsed_fraction))
        add_column(f"D{number}", days, 0.12 * (number - 1))
    for number in range(1, 5):
        add_text(f"M{number}", ["T", "F"], (rng.randn(ROW_COUNT) + 0.4 * latent > 0.8).astype(int), 0.45)
    for block, missing_fraction in enumerate((0.0, 0.3, 0.75)):
        missing = rng.rand(ROW_COUNT) < missing_fraction
        for number in range(1, 6):
            add_column(f"V{5 * block + number}", np.floor(np.exp(0.5 * latent + 0.7 * rng.randn(ROW_COUNT))), missing)

    lacks_identity = rng.rand(ROW_COUNT) < 0.76
    for number in range(1, 5):
        add_column(f"id_{number:02}", np.floor(10 * rng.randn(ROW_COUNT)), lacks_identity)
    add_category("id_31", 60, lacks_identity)
    add_category("DeviceType", 2, lacks_identity)
    device = add_category("DeviceInfo", 300, lacks_identity) * ~lacks_identity

    # The drift: fraud moves from large amounts to young accounts as time passes.
    risk = 0.8 * velocity + 0.6 * latent + 0.9 * (1 - elapsed_fraction) * np.abs(amount) - 0.9 * elapsed_fraction * age
    risk += 0.4 * product + 0.3 * domain + 0.3 * credit + 0.5 * device + 0.7 * ~lacks_identity
    risk += 0.4 * rng.randn(3000)[card] + 0.8 * ((velocity > 1) & (age < 0)) + rng.logistic(size=ROW_COUNT)
    fraud = risk.argsort().argsort() >= ROW_COUNT - round(ROW_COUNT * FRAUD_RATE)
    return columns | {"isFraud": pa.array(np.where(fraud, "1", "0"))}


def create_source() -> TableSource:
    """Return the generated table, which is the same in every run."""
    batch = pa.record_batch(_generate_columns())

    def iter_batches(text_columns: frozenset[str]) -> Iterator[pa.RecordBatch]:
        yield batch

    return TableSource(column_names=batch.schema.names, iter_batches=iter_batches)
