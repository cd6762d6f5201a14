from dataclasses import replace

import pytest

from harness.config import declarations
from harness.exceptions import ConfigError
from harness.methods.registry import METHODS


@pytest.mark.parametrize(
    ("keys", "expected"), [("", (False, False)), (", history = true", (True, False)), (", text = true", (False, True))]
)
def test_model_gets_history_and_text_only_if_declared(keys, expected, load_settings):
    method = load_settings(toml=f'models.ours = {{ factory = "models:make"{keys} }}').known_methods["ours"]
    assert (method.uses_history, method.uses_text) == expected


def test_model_rejects_quoted_flag(load_settings):
    with pytest.raises(ConfigError, match=r"history in .* takes true or false"):
        load_settings(toml='models.ours = { factory = "models:make", history = "false" }')


@pytest.mark.parametrize(("arguments", "expected"), [([], 30), (["--fraud-trials=4"], 4)])
def test_trials_reach_tuned_methods_and_base_methods(arguments, expected, load_settings, monkeypatch):
    tuned = replace(METHODS["XGB_fast"], name="tuned", params={"trial_count": 1, "max_depth": 2})
    monkeypatch.setattr(declarations, "METHODS", METHODS | {"tuned": tuned})
    toml = 'methods = ["tuned", "stack"]\nmodels.stack = { like = "WeightedAvg", parts = ["tuned", "XGB_fast"] }'
    method, stack = load_settings(*arguments, toml=toml).methods
    assert method.params == {"trial_count": expected, "max_depth": 2}
    assert stack.base_methods == (method, METHODS["XGB_fast"])


def test_score_column_is_known_method(load_settings):
    toml = 'tables.a = { path = "a", target = "y", score-columns = ["rule:7"] }\ntolerances."rule:7".roc_auc = 0.1'
    settings = load_settings("--fraud-methods=rule:7,XGB_fast", toml=toml)
    settings.check_tolerance_methods()
    assert settings.known_methods["rule:7"].input_column == "rule:7"
    assert settings.methods == (METHODS["XGB_fast"],)
