import pytest

from harness.datasets.registry import DATASETS
from harness.exceptions import ConfigError
from harness.metrics.decision import DecisionPolicy

CLAIMS = 'tables.claims = { path = "claims.csv", target = "fraud" }\n'
OWN_TABLE = ("--fraud-table=other.csv", "--fraud-target=label")
SPLIT_OPTIONS = ("--fraud-split=time", "--fraud-gap=2d", "--fraud-test-period=7d", "--fraud-windows=3")


def get_split_fields(dataset):
    return dataset.split, dataset.gap, dataset.test_period, dataset.window_count


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("data/claims.2024.CSV.gz", "claims_2024"),
        ("ieee-cis.parquet", "own-ieee-cis"),
        ("..[x] $(y).csv", "x_y"),
        ("openml:46359", "openml-46359"),
    ],
)
def test_table_option_names_dataset_after_source(source, expected, load_settings):
    (dataset,) = load_settings(f"--fraud-table={source}", "--fraud-target=fraud").datasets
    assert (dataset.name, dataset.origin) == (expected, "user")


def test_openml_table_has_fixed_sizes(load_settings):
    (dataset,) = load_settings(toml='tables.a = { path = "openml:7", target = "y" }').datasets
    assert (dataset.openml_id, dataset.path, dataset.sizes) == (7, None, ("1k", "5k", "full"))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ('"yes"', ("yes",)),
        ("true", ("True",)),
        ("false", ("False",)),
        ("0", ("0",)),
        ('["chargeback", "stolen, card", 2]', ("chargeback", "stolen, card", "2")),
    ],
)
def test_positive_accepts_scalar_or_array(value, expected, load_settings):
    (dataset,) = load_settings(toml=f"{CLAIMS}positive = {value}").datasets
    assert dataset.positive == expected


def test_declared_table_takes_split_options(load_settings):
    toml = """[tool.fraudbench.tables.claims]
path = "claims.csv"
target = "fraud"
split = "time"
gap = 0
group = "none"
test_period = "7d"
windows = 2"""
    (dataset,) = load_settings(toml=toml).datasets
    assert get_split_fields(dataset) == ("time", "0", "7d", 2)
    assert (dataset.group, dataset.time) == ("none", None)


def test_split_options_apply_to_study_datasets(load_settings):
    settings = load_settings("--fraud-datasets=ieee-cis", *SPLIT_OPTIONS)
    (dataset,) = settings.datasets
    assert get_split_fields(dataset) == ("time", "2d", "7d", 3)
    assert dataset.time == "TransactionDT"


def test_declared_table_precedence(load_settings):
    toml = 'gap = "1d"\nsplit = "time"\ndrop = "b"\n'
    toml += 'tables.a = { path = "a", target = "y", split = "random", time = "t", drop = ["a"] }'
    (dataset,) = load_settings("--fraud-time=u", toml=toml).datasets
    assert (dataset.gap, dataset.split, dataset.time, dataset.drop) == ("1d", "random", "u", ("a", "b"))


def test_table_option_replaces_declared_selection(load_settings):
    settings = load_settings(*OWN_TABLE, "--fraud-gap=2d", toml=f'{CLAIMS}datasets = ["claims"]')
    assert [(dataset.name, dataset.target, dataset.gap) for dataset in settings.datasets] == [("other", "label", "2d")]
    claims = settings.known_datasets["claims"]
    assert (claims.target, claims.gap) == ("fraud", None)
    assert settings.known_datasets["ieee-cis"] == DATASETS["ieee-cis"]


def test_split_options_apply_beside_table_option(load_settings):
    settings = load_settings(*OWN_TABLE, *SPLIT_OPTIONS, "--fraud-datasets=other,claims,ieee-cis", toml=CLAIMS)
    assert [get_split_fields(dataset) for dataset in settings.datasets] == [("time", "2d", "7d", 3)] * 3


DECISION_TOML = """entities = ["card", "shop"]
amount = "total"
score-columns = "vendor"
segments = ["country"]
metric = "net_savings"
alerts_per_day = 50
review-cost = 2.5
fraud-cost = 0
"""
DECISION_OPTIONS = (
    *("--fraud-entities=card,shop", "--fraud-amount=total", "--fraud-score-columns=vendor", "--fraud-segments=country"),
    *("--fraud-metric=net_savings", "--fraud-alerts-per-day=50", "--fraud-review-cost=2.5", "--fraud-fraud-cost=0"),
)


def get_column_fields(dataset):
    return dataset.entities, dataset.amount, dataset.score_columns, dataset.segments


@pytest.mark.parametrize(
    ("arguments", "toml"),
    [
        ((*OWN_TABLE, *DECISION_OPTIONS), ""),
        (("--fraud-datasets=ieee-cis", *DECISION_OPTIONS), ""),
        (("--fraud-datasets=ieee-cis", *DECISION_OPTIONS), 'table = "a.csv"\ntarget = "y"'),
        ((), CLAIMS + DECISION_TOML),
        ((), f'[tool.fraudbench.tables.a]\npath = "a.csv"\ntarget = "y"\n{DECISION_TOML}'),
    ],
)
def test_decision_options_reach_dataset_from_every_origin(arguments, toml, load_settings):
    (dataset,) = load_settings(*arguments, toml=toml).datasets
    assert get_column_fields(dataset) == (("card", "shop"), "total", ("vendor",), ("country",))
    assert dataset.decision == DecisionPolicy(metric="net_savings", alerts_per_day=50, review_cost=2.5, fraud_cost=0)


def test_column_options_beside_table_option_describe_that_table_alone(load_settings):
    table, study_dataset = load_settings(*OWN_TABLE, *DECISION_OPTIONS, "--fraud-datasets=other,ieee-cis").datasets
    assert get_column_fields(study_dataset) == ((), None, (), ())
    assert study_dataset.decision == table.decision


@pytest.mark.parametrize(
    ("arguments", "toml", "expected"),
    [
        (["--fraud-fpr=0.7%"], f"{CLAIMS}alerts-per-day = 9", (0.007, None)),
        (["--fraud-alerts-per-day=9", *OWN_TABLE], "fpr = 0.1", (None, 9)),
        (["--fraud-alerts-per-day=9", "--fraud-datasets=ieee-cis"], "fpr = 0.1", (None, 9)),
        ([], 'fpr = 0.1\ntables.a = { path = "a", target = "y", alerts-per-day = 9 }', (None, 9)),
    ],
)
def test_operating_point_replaces_that_of_lower_precedence(arguments, toml, expected, load_settings):
    (dataset,) = load_settings(*arguments, toml=toml).datasets
    assert (dataset.fpr, dataset.alerts_per_day) == expected


@pytest.mark.parametrize(
    ("arguments", "toml", "message"),
    [
        (["--fraud-fpr=0.1", "--fraud-alerts-per-day=9"], "", "The command line sets both"),
        ([], "fpr = 0.1\nalerts-per-day = 9", r"\[tool.fraudbench\] sets both"),
        ([], 'tables.a = { path = "a", target = "y", fpr = 0.1, alerts-per-day = 9 }', r"tables.a\] sets both"),
        (["--fraud-metric=net_savings"], "", "--fraud-review-cost"),
        (["--fraud-metric=f1"], "", "--fraud-metric takes recall or"),
        (["--fraud-fpr=5"], "", "--fraud-fpr takes a rate"),
        (["--fraud-fpr=0"], "", "--fraud-fpr takes a rate"),
        ([], "fpr = true", "fpr in .* takes a rate"),
        (["--fraud-alerts-per-day=inf"], "", "takes a number above 0"),
        (["--fraud-review-cost=nan"], "", "takes a number from 0 up"),
        (["--fraud-review-cost=$5"], "", "without a currency"),
        (["--fraud-fraud-cost=-1"], "", "takes a number from 0 up"),
        (["--fraud-score-columns=XGB_fast"], CLAIMS, "'XGB_fast' of .* has the name of a method"),
        (["--fraud-score-columns=ours"], f'{CLAIMS}models.ours.factory = "a:b"', "has the name of a method"),
        (["--fraud-score-columns=make", "--fraud-methods=models:make"], CLAIMS, "both be called 'make'"),
    ],
)
def test_invalid_decision_option_is_rejected(arguments, toml, message, load_settings):
    with pytest.raises(ConfigError, match=message):
        load_settings(*arguments, toml=toml)
