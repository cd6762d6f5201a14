"""The paths of an output directory's files, relative to it."""

from enum import StrEnum

RUN_FILE = "run.json"
FINDINGS_FILE = "findings.json"
REPORT_FILE = "report.md"
HTML_REPORT_FILE = "report.html"
TABLES_FILE = "report-tables.md"
COMPARISON_FILE = "comparison.md"
RECOMMENDATION_FILE = "recommendation.json"
MANIFEST_FILE = "fraudbench-manifest.txt"
LOCK_FILE = ".fraudbench.lock"

RESULTS_DIRECTORY = "v4"
FIGURES_DIRECTORY = "figures"
SCORES_DIRECTORY = "scores"
TASKS_DIRECTORY = f"{SCORES_DIRECTORY}/parts"

RUN_INPUTS_FILE = f"{SCORES_DIRECTORY}/inputs.json"
GITIGNORE_FILE = f"{SCORES_DIRECTORY}/.gitignore"
GITIGNORE_CONTENT = b"*\n"


class FigureName(StrEnum):
    """The file stems of the report's figures."""

    LEARNING_CURVES = "learning-curves"
    ROC = "roc"
    SPEED_ACCURACY = "speed-accuracy"
    COHENS_D = "cohens-d"
    EASY_DATASET = "easy-dataset"
    TEACHER_AS_FEATURE = "teacher-as-feature"
    RECALL_AUC = "recall-auc"
    RANKING = "ranking"
    WINS = "wins"


def get_figure_path(name: str) -> str:
    """Return the path of the figure `name`."""
    return f"{FIGURES_DIRECTORY}/{name}.png"


def get_results_path(configuration_id: str) -> str:
    """Return the path of a configuration's v4 document."""
    return f"{RESULTS_DIRECTORY}/{configuration_id}.json"


def get_predictions_path(configuration_id: str) -> str:
    """Return the path of the arrays from which the report is rebuilt."""
    return f"{SCORES_DIRECTORY}/{configuration_id}.npz"


def get_score_table_path(configuration_id: str) -> str:
    """Return the path of the table of test scores that users join to their rows."""
    return f"{SCORES_DIRECTORY}/{configuration_id}.parquet"


def list_reserved_paths(*configuration_ids: str) -> list[str]:
    """Return every path that a run of `configuration_ids` may write, except those of task files."""
    paths = [REPORT_FILE, HTML_REPORT_FILE, TABLES_FILE, COMPARISON_FILE, RECOMMENDATION_FILE]
    paths.extend([RUN_FILE, FINDINGS_FILE, RUN_INPUTS_FILE, GITIGNORE_FILE])
    paths.extend(map(get_figure_path, FigureName))
    for get_path in (get_results_path, get_predictions_path, get_score_table_path):
        paths.extend(map(get_path, configuration_ids))
    return paths
