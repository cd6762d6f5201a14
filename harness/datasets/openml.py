"""Downloads a dataset's ARFF file from OpenML, and verifies it against the published MD5 checksum.

OpenML publishes no checksum for its Parquet copies, so they are not used.
"""

import hashlib
import itertools
import logging
import os
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from time import sleep
from typing import TYPE_CHECKING, Any

import xxhash

from harness.events import DownloadProgress, Listener, Notice
from harness.exceptions import UnavailableError, get_first_line
from harness.readers.limits import MAX_BYTES
from harness.utils.io import read_json, write_atomic, write_json

if TYPE_CHECKING:
    import requests

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 20
RETRY_DELAYS_SECONDS = (1, 2, 4)
_MAX_RETRY_AFTER_SECONDS = 60
_CHUNK_BYTES = 2**18
_MIN_PROGRESS_BYTES = 2**20
_UNSIZED_PROGRESS_BYTES = 2**25
_DATABASE_OVERLOADED_CODE = "107"  # The only error with status 412 that OpenML asks clients to retry.
_IGNORED_COLUMN_REASONS = {"ignore_attribute": "marked as ignored on OpenML", "row_id_attribute": "OpenML's row id"}


class _DownloadError(Exception):
    """A request failed, and repeating it would not help."""


class _TransientError(_DownloadError):
    """A request failed, and may succeed after `retry_after` seconds."""

    def __init__(self, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def get_download_path(openml_id: int, cache_directory: Path) -> Path:
    """Return where a dataset's ARFF file is kept."""
    return cache_directory / "downloads" / f"openml-{openml_id}.arff"


def is_downloaded(openml_id: int, cache_directory: Path) -> bool:
    """Return whether the ARFF file exists and is unchanged since its download."""
    path = get_download_path(openml_id, cache_directory)
    try:
        return path.with_suffix(".checked").read_text() == _hash_content(path)
    except OSError, ValueError:
        return False


def read_ignored_columns(path: Path) -> dict[str, str]:
    """Return the columns of a downloaded file that OpenML excludes from the features, each with the reason."""
    try:
        return read_json(path.with_suffix(".ignored.json"))
    except FileNotFoundError:
        return {}


def download_dataset(openml_id: int, cache_directory: Path, listener: Listener) -> None:
    """Download a dataset to `get_download_path`. The caller holds a lock on it.

    Raises
    ------
    UnavailableError
        If OpenML refuses the dataset, has deactivated it, or fails on every attempt.
    """
    server = os.environ.get("FRAUDBENCH_OPENML_URL", "https://www.openml.org").rstrip("/")
    path = get_download_path(openml_id, cache_directory)
    label = f"OpenML {openml_id}"
    try:
        description = _call_with_retries(lambda: _fetch_description(f"{server}/api/v1/json/data/{openml_id}"))
        status = description.get("status", "active")
        if status == "deactivated":
            raise UnavailableError(f"{label} is deactivated, so its page may name a fault or a newer version")
        checksum = description["md5_checksum"]
        licence = description.get("licence") or "not stated"
        status_suffix = "" if status == "active" else f", status: {status}"
        listener(Notice(f"{label}: {description['name']}, licence: {licence}, MD5 {checksum}{status_suffix}"))
        _call_with_retries(lambda: _fetch_file(description["url"], checksum, path, label, listener))
    except _DownloadError as error:
        raise UnavailableError(f"the download of {label} failed ({error})") from None
    write_json(path.with_suffix(".ignored.json"), _parse_ignored_columns(description))
    write_atomic(path.with_suffix(".checked"), _hash_content(path).encode())


def _hash_content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _parse_ignored_columns(description: dict[str, Any]) -> dict[str, str]:
    """Read fields that hold one name, a comma-separated string or a list."""
    ignored_columns = {}
    for key, reason in _IGNORED_COLUMN_REASONS.items():
        value = description.get(key) or []
        for name in value.split(",") if isinstance(value, str) else value:
            ignored_columns[str(name).strip(" \"'")] = reason
    return ignored_columns


def _call_with_retries[T](request: Callable[[], T]) -> T:
    import requests

    for attempt_count in itertools.count(1):
        try:
            return request()
        except requests.Timeout:
            failure = _TransientError(f"no reply within timeout={TIMEOUT_SECONDS} s")
        except requests.ConnectionError, requests.exceptions.ChunkedEncodingError:
            failure = _TransientError("the connection failed")
        except requests.RequestException as error:
            raise _DownloadError(get_first_line(error)) from None
        except _TransientError as error:
            failure = error
        if attempt_count > len(RETRY_DELAYS_SECONDS):
            break
        delay = max(RETRY_DELAYS_SECONDS[attempt_count - 1], min(failure.retry_after, _MAX_RETRY_AFTER_SECONDS))
        logger.info("Retrying an OpenML request in %s s: %s", delay, failure)
        sleep(delay)
    raise _DownloadError(f"{failure}, in {attempt_count} attempts")


def _check_status(response: requests.Response) -> None:
    """Raise for an error status, with the text that OpenML's API puts in the body."""
    if response.ok:
        return
    try:
        error = response.json()["error"]
        code = str(error["code"])
        text = " - ".join(str(error[key]) for key in ("message", "additional_information") if error.get(key))
        message = f"HTTP {response.status_code}, OpenML error {code}: {text}"
    except ValueError, KeyError, TypeError:
        code, message = "", f"HTTP {response.status_code} {response.reason}"
    is_overloaded = response.status_code == HTTPStatus.TOO_MANY_REQUESTS or code == _DATABASE_OVERLOADED_CODE
    if is_overloaded or response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR:
        retry_after = response.headers.get("Retry-After", "")
        raise _TransientError(message, int(retry_after) if retry_after.isdecimal() else 0)
    raise _DownloadError(message)


def _fetch_description(url: str) -> dict[str, Any]:
    import requests

    response = requests.get(url, timeout=TIMEOUT_SECONDS)
    _check_status(response)
    try:
        description = response.json()["data_set_description"]
        is_complete = all(isinstance(description[key], str) for key in ("name", "url", "md5_checksum"))
    except ValueError, KeyError, TypeError:
        is_complete = False
    if not is_complete:
        raise _DownloadError("the reply is not a dataset description")
    return description


def _fetch_file(url: str, checksum: str, path: Path, label: str, listener: Listener) -> None:
    """Stream `url` to a temporary file, which becomes `path` only if its checksum matches."""
    import requests

    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_suffix(".partial")
    md5 = hashlib.md5(usedforsecurity=False)
    try:
        with requests.get(url, timeout=TIMEOUT_SECONDS, stream=True) as response, partial_path.open("wb") as file:
            _check_status(response)
            content_length = response.headers.get("Content-Length", "")
            total_bytes = int(content_length) if content_length.isdecimal() else None
            interval = max(total_bytes // 10, _MIN_PROGRESS_BYTES) if total_bytes else _UNSIZED_PROGRESS_BYTES
            received_bytes = reported_bytes = 0
            for chunk in response.iter_content(_CHUNK_BYTES):
                file.write(chunk)
                md5.update(chunk)
                if file.tell() > MAX_BYTES:
                    raise _DownloadError(f"the file is larger than the limit of {MAX_BYTES >> 30} GB")
                # Content-Length counts gzip-encoded bytes, and `chunk` is decoded.
                received_bytes = response.raw.tell() if total_bytes else file.tell()
                if received_bytes >= reported_bytes + interval:
                    reported_bytes = received_bytes
                    listener(DownloadProgress(label, received_bytes, total_bytes))
        if md5.hexdigest() != checksum.lower():
            raise _DownloadError(f"its MD5 checksum is {md5.hexdigest()}, and OpenML states {checksum}")
        partial_path.replace(path)
        listener(DownloadProgress(label, total_bytes or received_bytes, total_bytes, finished=True))
    finally:
        partial_path.unlink(missing_ok=True)
