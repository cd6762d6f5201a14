"""Finds the source files of a user's model without importing it."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

# A worker has its own copy of the files in these directories.
_INSTALLED_DIRECTORIES = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[1]),
)


def find_source_files(factory: str) -> dict[str, Path]:
    """Return the project's `.py` files that `module:factory` can import, by their path below the import root.

    It follows import statements, including those inside functions. A package is included as a whole.
    """
    files: dict[str, Path] = {}
    pending_names = [factory.partition(":")[0].partition(".")[0]]
    visited_names = {"__main__", *sys.stdlib_module_names}
    while pending_names:
        name = pending_names.pop()
        if name in visited_names:
            continue
        visited_names.add(name)
        for relative_path, path in _iter_module_files(name):
            files[relative_path] = path
            pending_names.extend(_iter_imported_names(path))
    return files


def _find_module_spec(name: str) -> ModuleSpec | None:
    """Search as a model subprocess does, whose path ends with the working directory."""
    try:
        return find_spec(name) or PathFinder.find_spec(name, [str(Path.cwd())])
    except ImportError, ValueError:
        return None


def _iter_module_files(name: str) -> Iterator[tuple[str, Path]]:
    spec = _find_module_spec(name)
    if spec is None:
        return
    for location in spec.submodule_search_locations or [spec.origin or ""]:
        if not location or location.startswith(_INSTALLED_DIRECTORIES):
            continue
        path = Path(location)
        if path.is_dir():
            for file in sorted(filter(Path.is_file, path.rglob("*.py"))):
                yield f"{name}/{file.relative_to(path).as_posix()}", file
        elif path.suffix == ".py":
            yield f"{name}.py", path


def _iter_imported_names(path: Path) -> Iterator[str]:
    """Yield the top-level name of each absolute import in a file."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError, ValueError:
        return  # the fit reports the error, if it imports this file
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
            yield node.module.partition(".")[0]
