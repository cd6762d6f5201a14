"""Generates synthetic-transactions.csv.gz: `python examples/generate_transactions.py`.

Every value is synthetic, so a score on this table says nothing about real payments. Fraud has three sources. A stolen
card makes a burst of payments that are large for its owner, and a breached merchant has a raised fraud rate for weeks.
Only the history of the customer or the merchant reveals those two. The rest depends on the row's own columns, which
are all that `vendor_score` uses.
"""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd

TABLE_PATH = Path(__file__).with_name("synthetic-transactions.csv.gz")
SEED = 0
START_TIME = pd.Timestamp("2026-01-01")
DAY_COUNT = 120
PAYMENT_COUNT = 4000
CUSTOMER_COUNT = 200
MERCHANT_COUNT = 60
STOLEN_CARD_COUNT = 50
BREACH_COUNT = 8
BREACH_DAY_COUNT = 40
COUNTRY_SHARES = {"DE": 0.45, "FR": 0.3, "ES": 0.15, "US": 0.1}


def draw_payments(rng, customers, days, *, online_share):
    row_count = len(customers)
    return pd.DataFrame(
        {
            "day": days,
            "customer": customers,
            "merchant": rng.integers(MERCHANT_COUNT, size=row_count),
            "is_online": rng.random(row_count) < online_share,
            "amount_factor": rng.lognormal(0, 0.4, row_count),
        }
    )


def draw_ordinary_payments(rng):
    customers = rng.integers(CUSTOMER_COUNT, size=PAYMENT_COUNT)
    payments = draw_payments(rng, customers, rng.uniform(0, DAY_COUNT, PAYMENT_COUNT), online_share=0.4)
    fraud_rates = np.where(payments.is_online, 0.015, 0.003)
    merchants = rng.choice(MERCHANT_COUNT, BREACH_COUNT, replace=False)
    start_days = np.linspace(0, DAY_COUNT - BREACH_DAY_COUNT, BREACH_COUNT)
    for merchant, start_day in zip(merchants, start_days, strict=True):
        fraud_rates[(payments.merchant == merchant) & payments.day.between(start_day, start_day + BREACH_DAY_COUNT)] = (
            0.5
        )
    return payments.assign(fraud=rng.random(PAYMENT_COUNT) < fraud_rates)


def draw_stolen_card_payments(rng):
    burst_lengths = rng.integers(3, 8, STOLEN_CARD_COUNT)
    customers = rng.choice(CUSTOMER_COUNT, STOLEN_CARD_COUNT, replace=False).repeat(burst_lengths)
    start_days = np.linspace(1, DAY_COUNT - 1, STOLEN_CARD_COUNT).repeat(burst_lengths)
    payments = draw_payments(rng, customers, start_days + rng.uniform(0, 0.5, len(customers)), online_share=0.8)
    return payments.assign(amount_factor=2.5 * payments.amount_factor, fraud=True)


def generate_transactions():
    rng = np.random.default_rng(SEED)
    usual_amounts = rng.lognormal(3.6, 0.7, CUSTOMER_COUNT)
    countries = rng.choice(list(COUNTRY_SHARES), CUSTOMER_COUNT, p=list(COUNTRY_SHARES.values()))
    payments = pd.concat([draw_ordinary_payments(rng), draw_stolen_card_payments(rng)])
    payments = payments.sort_values("day", ignore_index=True)
    amounts = np.ceil(usual_amounts[payments.customer] * payments.amount_factor)
    vendor_logits = 0.8 * np.log(amounts) + payments.is_online + rng.normal(-5, 0.4, len(payments))
    return pd.DataFrame(
        {
            "time": (START_TIME + pd.to_timedelta(payments.day, "D")).dt.strftime("%Y-%m-%d %H:%M"),
            "customer": payments.customer.map("C{:03}".format),
            "merchant": payments.merchant.map("M{:02}".format),
            "country": countries[payments.customer],
            "channel": np.where(payments.is_online, "web", "shop"),
            "amount": amounts.astype(int),
            "vendor_score": (1 / (1 + np.exp(-vendor_logits))).round(2),
            "fraud": payments.fraud.astype(int),
        }
    )


if __name__ == "__main__":
    text = generate_transactions().to_csv(index=False, lineterminator="\n")
    TABLE_PATH.write_bytes(gzip.compress(text.encode(), mtime=0))
