"""The fraudbench command.

Each subcommand is a module with `SUMMARY`, `add_arguments(parser)` and `execute_command(namespace)`. Those modules
import pytest and the data libraries inside functions, so that `--help` needs only the standard library.
"""

import importlib.metadata
import sys
from collections.abc import Sequence

from harness.cli import compare_command, export_command, list_command, predict_command, report_command, run_command
from harness.cli.arguments import CommandParser, create_unknown_option_error
from harness.cli.terminal import set_encoding_errors
from harness.config.options import respell_options
from harness.exceptions import ConfigError, FraudbenchError

# pytest's exit codes, which `fraudbench run` returns too.
INTERRUPTED_EXIT_CODE = 2
USAGE_ERROR_EXIT_CODE = 4

_COMMANDS = {
    "run": run_command,
    "list": list_command,
    "report": report_command,
    "compare": compare_command,
    "export": export_command,
    "predict": predict_command,
}


def _create_parsers() -> tuple[CommandParser, dict[str, CommandParser]]:
    """Return the main parser, and each subcommand's parser by name."""
    parser = CommandParser(prog="fraudbench", description="Which fraud model to trust.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    subparsers = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    command_parsers = {}
    for name, module in _COMMANDS.items():
        command_parsers[name] = subparsers.add_parser(name, help=module.SUMMARY, description=module.SUMMARY)
        module.add_arguments(command_parsers[name])
    return parser, command_parsers


def _dispatch_command(argv: list[str]) -> int:
    parser, command_parsers = _create_parsers()
    namespace, unknown_arguments = parser.parse_known_args(argv)
    if namespace.version:
        print(f"fraudbench {importlib.metadata.version('fraudbench')}")
        return 0
    if argv and argv[0] != namespace.command:
        raise create_unknown_option_error(argv[0], parser.option_names)
    if namespace.command is None:
        raise ConfigError(f"Name a command: {', '.join(_COMMANDS)}. `fraudbench --help` describes them.")
    if namespace.command == "run":
        # Only pytest's parser knows its options, so it gets the whole command line in the original order.
        namespace.arguments = argv[1:]
    elif unknown_arguments:
        raise create_unknown_option_error(unknown_arguments[0], command_parsers[namespace.command].option_names)
    return _COMMANDS[namespace.command].execute_command(namespace)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with `argv`, or with the process's arguments, and return its exit code."""
    set_encoding_errors("backslashreplace")
    try:
        return _dispatch_command(list(sys.argv[1:] if argv is None else argv))
    except (FraudbenchError, OSError) as error:
        print(f"ERROR: {respell_options(str(error))}", file=sys.stderr)
        return USAGE_ERROR_EXIT_CODE
    except KeyboardInterrupt:
        return INTERRUPTED_EXIT_CODE
