"""Whether a method's optional packages are installed."""

import sys
from importlib.util import find_spec

from harness.exceptions import UnavailableError
from harness.methods.spec import MethodSpec


def check_packages(method: MethodSpec) -> None:
    """Raise UnavailableError if `method` or a method that it is built on needs a missing package."""
    for dependency in method.iter_dependencies():
        for package in dependency.requirements.packages:
            if find_spec(package) is None:
                raise UnavailableError(_describe_missing_package(package))


def _describe_missing_package(package: str) -> str:
    message = f"{package} is not installed. Run: pip install {package}"
    if package == "catboost" and sys.version_info >= (3, 15):
        return f"{message}. If it has no build for this version of Python, install fraudbench under Python 3.14."
    return message
