"""Argument parsing that the subcommands share."""

import argparse
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NoReturn

from harness.config.loader import load_command_options, read_command_line
from harness.config.options import OPTIONS, PYTEST_PREFIX, OptionGroup
from harness.exceptions import ConfigError, format_suggestion

if TYPE_CHECKING:
    from harness.config.settings import Settings


class CommandParser(argparse.ArgumentParser):
    """A parser that raises ConfigError in place of printing its usage, and lists its long options.

    Attributes
    ----------
    option_names : list of str
        The options that a mistyped one is compared with.
    """

    def __init__(self, **keywords: Any) -> None:
        self.option_names: list[str] = []
        keywords.update(allow_abbrev=False, suggest_on_error=True)
        super().__init__(**keywords)

    def add_argument(self, *names: str, **keywords: Any) -> argparse.Action:
        """Add an argument, and record its long option names."""
        self.option_names += [name for name in names if name.startswith("--")]
        return super().add_argument(*names, **keywords)

    def add_registered_options(self, names: Iterable[str]) -> None:
        """Add options from the option table under their groups. pytest's spelling of each is a hidden alias."""
        options = [OPTIONS[name] for name in names]
        for title in OptionGroup:
            group = self.add_argument_group(title)
            for option in options:
                if option.group is title:
                    keywords = option.argparse_keywords
                    group.add_argument(f"--{option.name}", **keywords)
                    keywords["help"] = argparse.SUPPRESS
                    group.add_argument(f"{PYTEST_PREFIX}{option.name}", **keywords)
                    self.option_names.append(f"--{option.name}")

    def error(self, message: str) -> NoReturn:
        """Raise a ConfigError."""
        raise ConfigError(f"{self.prog}: {message}")


def create_unknown_option_error(argument: str, option_names: Iterable[str]) -> ConfigError:
    """Return the error for an argument that no parser accepts. For an option, it names the nearest one."""
    if not argument.startswith("-"):
        return ConfigError(f"Unexpected argument {argument!r}.")
    name = argument.partition("=")[0]
    suggestion = format_suggestion(name.replace(PYTEST_PREFIX, "--"), option_names)
    return ConfigError(f"There is no option {name}.{suggestion}")


def load_settings(namespace: argparse.Namespace) -> Settings:
    """Return the settings for a subcommand's parsed arguments and the project in the working directory."""
    from harness.config.settings import parse_settings

    return parse_settings(load_command_options(read_command_line(namespace)))
