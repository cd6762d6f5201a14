"""The Python files of a user's project."""

from collections.abc import Collection, Iterator
from pathlib import Path


def iter_python_files(root_directory: Path, excluded_patterns: Collection[str] = (".*",)) -> Iterator[Path]:
    """Yield the `.py` files below `root_directory`, except in virtual environments and excluded directories."""
    for directory, subdirectory_names, file_names in root_directory.walk():
        subdirectory_names[:] = [
            name for name in subdirectory_names if not _is_excluded(directory / name, excluded_patterns)
        ]
        yield from (directory / name for name in file_names if name.endswith(".py"))


def _is_excluded(directory: Path, patterns: Collection[str]) -> bool:
    is_environment = (directory / "pyvenv.cfg").is_file() or (directory / "conda-meta").is_dir()
    return is_environment or any(map(directory.match, patterns))
