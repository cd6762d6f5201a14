"""The option table. It generates pytest's options, the command's options, the TOML keys and docs/options.md.

The plugin loads this module in every pytest run of its environment, so it imports only the standard library.
"""

import re
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

from harness.config import parsers
from harness.metrics.decision import DEFAULT_FPR, SELECTION_METRIC_NAMES

PYTEST_PREFIX = "--fraud-"
# The hidden pytest option by which `fraudbench run` identifies itself to the plugin.
COMMAND_FLAG = "--fraud-from-command"
MAX_TEST_ROWS = 1_000_000
MAX_WINDOW_COUNT = 100
MAX_THREAD_COUNT = 1024
MAX_TRIAL_COUNT = 10_000


class OptionGroup(StrEnum):
    """The headings under which `--help` and the options page list the options."""

    TABLE = "Your table"
    SPLIT = "Split"
    DECISION = "Recommendation"
    SELECTION = "Cases"
    DIRECTORIES = "Directories"
    RESOURCES = "Resources"
    OUTCOME = "Gate and exit status"


class OptionKind(Enum):
    """How the command line takes an option. A repeated `LIST` option extends its list."""

    VALUE = auto()
    LIST = auto()
    FLAG = auto()


class PathRole(Enum):
    """Whether a run reads or writes the paths in an option's value."""

    INPUT = auto()
    OUTPUT = auto()


@dataclass(frozen=True, kw_only=True)
class Option:
    """One option: `--fraud-NAME` for pytest, `--NAME` for the command and `NAME` in pyproject.toml.

    Attributes
    ----------
    parser : callable
        Converts command-line text or a TOML value, and raises `InvalidValueError` if it is invalid.
    default : object
        The unparsed value that applies when none is given. With None, the parsed value is None too.
    default_help : str
        Describes a default that is computed, detected or otherwise not in `default`.
    table_field : str or None
        The `DatasetSpec` field that a table option sets. Such an option is also a key of a declared table.
    applies_to_study : bool
        Whether a table option also applies to the built-in datasets.
    names_columns : bool
        Whether the value of such an option holds column names. Beside `table`, it then describes that table alone.
    path_role : PathRole or None
        Set if the value holds paths. They are resolved against the directory of their origin.
    """

    name: str
    group: OptionGroup
    help: str
    kind: OptionKind = OptionKind.VALUE
    metavar: str = ""
    parser: parsers.Parser = parsers.parse_text
    default: object = None
    default_help: str = ""
    environment_variable: str | None = None
    table_field: str | None = None
    applies_to_study: bool = False
    names_columns: bool = False
    path_role: PathRole | None = None

    @property
    def destination(self) -> str:
        """The attribute of argparse's namespace that holds the value."""
        return f"fraud_{self.name.replace('-', '_')}"

    @property
    def argparse_keywords(self) -> dict[str, Any]:
        """Keyword arguments for argparse's `add_argument` and pytest's `addoption`. The default is always None."""
        default = self.describe_default()
        help_text = f"{self.help} (default: {default})" if default else self.help
        keywords = {"dest": self.destination, "help": help_text.replace("%", "%%").replace("`", "")}
        if self.kind is OptionKind.FLAG:
            return keywords | {"action": "store_const", "const": True}
        return keywords | {"action": "append" if self.kind is OptionKind.LIST else "store", "metavar": self.metavar}

    def describe_default(self) -> str:
        """Return the default as Markdown, or an empty string if there is none."""
        sources = [f"`{self.environment_variable}`"] if self.environment_variable else []
        if self.default_help:
            sources.append(self.default_help)
        elif self.default is not None and self.kind is not OptionKind.FLAG:
            sources.append(f"`{self.default}`")
        return ", or ".join(sources)


def _create_flag(name: str, group: OptionGroup, help_text: str) -> Option:
    return Option(
        name=name, group=group, help=help_text, kind=OptionKind.FLAG, parser=parsers.parse_flag, default=False
    )


_OPTION_TABLE = (
    Option(
        name="table", group=OptionGroup.TABLE, metavar="FILE", parser=parsers.parse_table_source,
        help="a file or `openml:ID` to run in place of the study's datasets", path_role=PathRole.INPUT,
    ),
    Option(name="target", group=OptionGroup.TABLE, metavar="COLUMN", help="the label column", table_field="target"),
    Option(
        name="positive", group=OptionGroup.TABLE, kind=OptionKind.LIST, metavar="LABEL,...", parser=parsers.parse_list,
        help="the labels that mean fraud", default_help="detected", table_field="positive",
    ),
    Option(
        name="drop", group=OptionGroup.TABLE, kind=OptionKind.LIST, metavar="COLUMN,...", parser=parsers.parse_list,
        help="columns to leave out", table_field="drop",
    ),
    Option(
        name="keep", group=OptionGroup.TABLE, kind=OptionKind.LIST, metavar="COLUMN,...", parser=parsers.parse_list,
        help="columns to use although they look like identifiers or leak the label", table_field="keep",
    ),
    Option(
        name="decimal", group=OptionGroup.TABLE, metavar="point|comma",
        parser=partial(parsers.parse_choice, choices=("point", "comma")),
        help="the decimal mark, where the file is ambiguous", table_field="decimal",
    ),
    Option(
        name="dates", group=OptionGroup.TABLE, metavar="dmy|mdy",
        parser=partial(parsers.parse_choice, choices=("dmy", "mdy")),
        help="the order of day and month, where the file is ambiguous", table_field="dates",
    ),
    Option(
        name="entities", group=OptionGroup.TABLE, kind=OptionKind.LIST, metavar="COLUMN,...", parser=parsers.parse_list,
        help="columns whose history becomes features, such as the card and the merchant; `none` for no history",
        default_help="detected when your table is split by time",
        table_field="entities", applies_to_study=True, names_columns=True,
    ),
    Option(
        name="amount", group=OptionGroup.TABLE, metavar="COLUMN",
        help="the money at stake in a row; `none` for no amount", default_help="detected in your table",
        table_field="amount", applies_to_study=True, names_columns=True,
    ),
    Option(
        name="score-columns", group=OptionGroup.TABLE, kind=OptionKind.LIST, metavar="COLUMN,...",
        parser=parsers.parse_list,
        help="existing scores, such as a vendor's; each runs as a method of that name, and is never a feature",
        table_field="score_columns", applies_to_study=True, names_columns=True,
    ),
    Option(
        name="segments", group=OptionGroup.TABLE, kind=OptionKind.LIST, metavar="COLUMN,...", parser=parsers.parse_list,
        help="columns to break the results down by", table_field="segments", applies_to_study=True, names_columns=True,
    ),
    Option(
        name="split", group=OptionGroup.SPLIT, metavar="random|time",
        parser=partial(parsers.parse_choice, choices=("random", "time")),
        help="how the test rows are chosen", table_field="split", applies_to_study=True,
        default_help="`time` for your table if it has an event time, otherwise `random`",
    ),
    Option(
        name="time", group=OptionGroup.SPLIT, metavar="COLUMN",
        help="the event time; the latest rows are the test rows", default_help="detected", table_field="time",
    ),
    Option(
        name="gap", group=OptionGroup.SPLIT, metavar="DURATION", parser=parsers.parse_duration_text,
        help="the label delay, left out before the test rows, such as `30d`; `0` for none",
        default_help="for your table, 7 days but at most a tenth of the time span",
        table_field="gap", applies_to_study=True,
    ),
    Option(
        name="group", group=OptionGroup.SPLIT, metavar="COLUMN",
        help="an entity, such as a customer, whose rows stay on one side of the split; `none` for no entity",
        default_help="detected when the split is random", table_field="group",
    ),
    Option(
        name="test-rows", group=OptionGroup.SPLIT, metavar="N",
        parser=partial(parsers.parse_integer, minimum=10, maximum=MAX_TEST_ROWS),
        help=f"the maximum number of test rows, up to {MAX_TEST_ROWS:,}", default=20_000,
    ),
    Option(
        name="test-period", group=OptionGroup.SPLIT, metavar="DURATION", parser=parsers.parse_positive_duration_text,
        help="the length of a test window, such as `7d`, in place of `test-rows`",
        table_field="test_period", applies_to_study=True,
    ),
    Option(
        name="windows", group=OptionGroup.SPLIT, metavar="N",
        parser=partial(parsers.parse_integer, minimum=1, maximum=MAX_WINDOW_COUNT),
        help="consecutive test windows, each with its own fit on earlier rows", default=1,
        table_field="window_count", applies_to_study=True,
    ),
    Option(
        name="metric", group=OptionGroup.DECISION, metavar="NAME",
        parser=partial(parsers.parse_choice, choices=SELECTION_METRIC_NAMES),
        help=f"what the recommendation maximizes: `{'`, `'.join(SELECTION_METRIC_NAMES)}`", default_help="`recall`",
        table_field="metric", applies_to_study=True,
    ),
    Option(
        name="fpr", group=OptionGroup.DECISION, metavar="RATE", parser=parsers.parse_rate,
        help="the operating point as a false-positive rate, such as `0.005` or `0.5%`", default_help=f"`{DEFAULT_FPR}`",
        table_field="fpr", applies_to_study=True,
    ),
    Option(
        name="alerts-per-day", group=OptionGroup.DECISION, metavar="N", parser=parsers.parse_positive_number,
        help="the operating point as a daily number of alerts, in place of `fpr`",
        table_field="alerts_per_day", applies_to_study=True,
    ),
    Option(
        name="review-cost", group=OptionGroup.DECISION, metavar="COST", parser=parsers.parse_cost,
        help="the cost of one alert, in the amount's currency; net savings are reported only with it",
        table_field="review_cost", applies_to_study=True,
    ),
    Option(
        name="fraud-cost", group=OptionGroup.DECISION, metavar="COST", parser=parsers.parse_cost,
        help="the cost of a missed fraud on top of its amount", default_help="`0`",
        table_field="fraud_cost", applies_to_study=True,
    ),
    Option(
        name="datasets", group=OptionGroup.SELECTION, kind=OptionKind.LIST, metavar="NAME,...",
        parser=parsers.parse_nonempty_list,
        help="built-in datasets or declared tables", default_help="your tables, or else all built-in datasets",
    ),
    Option(
        name="sizes", group=OptionGroup.SELECTION, kind=OptionKind.LIST, metavar="SIZE,...", parser=parsers.parse_sizes,
        help="training rows, such as `750`, `100k` or `full`", default_help="each dataset's own",
    ),
    Option(
        name="methods", group=OptionGroup.SELECTION, kind=OptionKind.LIST, metavar="NAME,...",
        parser=parsers.parse_nonempty_list,
        help="method names, `module:factory`, or `all` for every method that need not be named",
        default_help="`all` on the study's datasets; your models and a short list on your table",
    ),
    Option(
        name="seeds", group=OptionGroup.SELECTION, kind=OptionKind.LIST, metavar="N,...", parser=parsers.parse_seeds,
        help="random seeds; each case is fitted once per seed", default="42,43,44",
    ),
    Option(
        name="trials", group=OptionGroup.SELECTION, metavar="N",
        parser=partial(parsers.parse_integer, minimum=1, maximum=MAX_TRIAL_COUNT),
        help="the parameter sets that each tuned method tries", default=30,
    ),
    _create_flag("resume", OptionGroup.SELECTION, "continue the run in the output directory"),
    Option(
        name="out", group=OptionGroup.DIRECTORIES, metavar="DIR", parser=parsers.parse_path,
        help="the output directory, for the results and the report", default="reports/latest",
        path_role=PathRole.OUTPUT,
    ),
    Option(
        name="data-dir", group=OptionGroup.DIRECTORIES, metavar="DIR", parser=parsers.parse_path,
        help="holds one directory per dataset, with the provider's files or one table; never written to",
        environment_variable="FRAUDBENCH_DATA", path_role=PathRole.INPUT,
    ),
    Option(
        name="cache-dir", group=OptionGroup.DIRECTORIES, metavar="DIR", parser=parsers.parse_path,
        help="holds downloads and converted tables", default_help="your user's cache directory",
        environment_variable="FRAUDBENCH_CACHE", path_role=PathRole.OUTPUT,
    ),
    Option(
        name="threads", group=OptionGroup.RESOURCES, metavar="N",
        parser=partial(parsers.parse_integer, minimum=1, maximum=MAX_THREAD_COUNT),
        help="threads per worker, which then runs one fit at a time",
        default_help="the cores, divided among concurrent fits; 1 when times are saved or compared",
    ),
    Option(
        name="timeout", group=OptionGroup.RESOURCES, metavar="SECONDS", parser=parsers.parse_seconds,
        help="the time limit of one case with all its seeds and base methods, such as `600` or `2h`", default=600,
    ),
    Option(
        name="memory", group=OptionGroup.RESOURCES, metavar="SIZE", parser=parsers.parse_byte_count,
        help="the memory limit of one case, such as `8G`", default_help="75% of memory, divided among workers",
    ),
    Option(
        name="device", group=OptionGroup.RESOURCES, metavar="DEVICE", parser=parsers.parse_device,
        help="`auto`, `cpu`, `cuda`, `cuda:1` or `mps`; boosters use a GPU only with `cuda` or `cuda:N`",
        default="auto",
    ),
    Option(
        name="checkpoint", group=OptionGroup.RESOURCES, kind=OptionKind.LIST, metavar="NAME=FILE,...",
        parser=parsers.parse_checkpoint_paths,
        help="a local file with a foundation model's weights", path_role=PathRole.INPUT,
    ),
    Option(
        name="cluster", group=OptionGroup.RESOURCES, metavar="ADDRESS", parser=parsers.parse_cluster,
        help="run the fits on the Dask scheduler at this address, whose workers receive the table; `local` starts one",
    ),
    _create_flag("gate", OptionGroup.OUTCOME, "fail if time or quality is worse than the baseline's"),
    _create_flag("gate-quality", OptionGroup.OUTCOME, "fail if quality is worse than the baseline's"),
    _create_flag("no-gate", OptionGroup.OUTCOME, "disable a gate that pyproject.toml sets, as when saving a baseline"),
    _create_flag("strict", OptionGroup.OUTCOME, "fail on a skipped case, and on a skipped or contradicted finding"),
    Option(
        name="expect", group=OptionGroup.OUTCOME, kind=OptionKind.LIST, metavar="FINDING,...",
        parser=parsers.parse_list, help="findings whose contradiction does not fail the run",
    ),
)  # fmt: skip

OPTIONS = MappingProxyType({option.name: option for option in _OPTION_TABLE})
TABLE_OPTIONS = MappingProxyType({name: option for name, option in OPTIONS.items() if option.table_field})


@dataclass(frozen=True, kw_only=True)
class RawOptions:
    """Unparsed values by origin and option name.

    They are plain data, so `RawOptions(**dataclasses.asdict(raw))` rebuilds them on a remote worker.

    Attributes
    ----------
    pyproject : dict
        `[tool.fraudbench]`, including its `tables`, `models` and `tolerances`.
    project_directory : str
        The directory of pyproject.toml, relative to the working directory.
    is_command : bool
        Whether the front end is the fraudbench command rather than pytest.
    """

    command_line: dict[str, Any]
    environment: dict[str, str]
    pyproject: dict[str, Any]
    project_directory: str
    is_command: bool = False

    @property
    def pyproject_path(self) -> Path:
        """The absolute path of pyproject.toml, which need not exist."""
        return Path(self.project_directory, "pyproject.toml").absolute()

    def format_message(self, text: str) -> str:
        """Return `text` with options spelled as the user's front end takes them."""
        return respell_options(text) if self.is_command else text


def respell_options(text: str) -> str:
    """Return `text` with each `--fraud-NAME` spelled as the fraudbench command takes it, `--NAME`."""
    names = "|".join(map(re.escape, OPTIONS))
    return re.sub(rf"{PYTEST_PREFIX}({names})(?![\w-])", r"--\1", text)
