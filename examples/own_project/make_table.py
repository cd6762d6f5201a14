"""Writes claims.csv, a synthetic table for this example."""

import numpy as np
import pandas as pd

ROW_COUNT = 3000
rng = np.random.RandomState(0)
table = pd.DataFrame(
    {
        "claim_id": np.arange(ROW_COUNT),
        "filed": np.datetime64("2025-01-01") + np.sort(rng.randint(0, 365, ROW_COUNT)).astype("timedelta64[D]"),
        "amount": rng.lognormal(7, 1, ROW_COUNT).round(2),
        "months_insured": rng.randint(1, 120, ROW_COUNT),
        "channel": rng.choice(["agent", "phone", "web"], ROW_COUNT),
    }
)
risk = np.log(table.amount) - table.months_insured / 40 + (table.channel == "web") + rng.logistic(size=ROW_COUNT)
table.assign(fraud=risk > risk.quantile(0.9)).to_csv("claims.csv", index=False)
