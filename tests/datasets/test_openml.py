"""Downloads, against a loopback server that replies as OpenML does."""

import gzip
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.datasets import openml
from harness.datasets.cache import DatasetCache
from harness.datasets.registry import DATASETS
from harness.events import DownloadProgress, ignore_event
from harness.exceptions import UnavailableError
from tests.tables import create_claims

ARFF = (
    "% A comment\n@relation loans\n@attribute amount numeric\n@attribute age numeric\n"
    "@attribute 'sales region' {north,Süd,east,west}\n@attribute score real\n@attribute bad_flag {0,1}\n@data\n"
    + create_claims().to_csv(header=False, index=False, na_rep="?")
).encode()
ENCODED_ARFF = gzip.compress(ARFF)
DESCRIPTION_PATH = "/api/v1/json/data/46359"
FILE_PATH = "/data/v1/download/1/loans.arff"


class OpenMLHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        faults = self.server.faults[self.path]
        if faults:
            faults.pop(0)(self)
        elif self.path == FILE_PATH:
            self.send_body(ENCODED_ARFF, headers={"Content-Encoding": "gzip"})
        else:
            self.send_body(json.dumps({"data_set_description": self.server.description}).encode())

    def send_body(self, body, status=200, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def reply_with(body=b"", status=200, headers=None):
    return lambda handler: handler.send_body(body, status, headers)


def reply_with_api_error(code, message):
    return reply_with(json.dumps({"error": {"code": code, "message": message}}).encode(), 412)


def wait_for_disconnect(handler):
    handler.rfile.read()


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), OpenMLHandler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        server.requests, server.delays = [], []
        server.faults = {DESCRIPTION_PATH: [], FILE_PATH: []}
        server.description = {
            "name": "loans",
            "licence": "CC BY 4.0",
            "status": "active",
            "url": url + FILE_PATH,
            "md5_checksum": hashlib.md5(ARFF).hexdigest(),
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("FRAUDBENCH_OPENML_URL", url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("FRAUDBENCH_OFFLINE", "0")
        monkeypatch.setattr(openml, "sleep", server.delays.append)
        yield server
        server.shutdown()


def open_dataset(cache_directory, listener=ignore_event):
    return DatasetCache(None, cache_directory).open_table(DATASETS["fraud-detection"], listener)


TRUNCATED_FILE = reply_with(ARFF[:9000], headers={"Content-Length": len(ARFF)})


@pytest.mark.parametrize("faults", [[TRUNCATED_FILE] * 4, [reply_with(ARFF.replace(b"1\n", b"0\n"))]])
def test_bad_download_leaves_no_file(faults, server, tmp_path):
    server.faults[FILE_PATH] += faults
    with pytest.raises(UnavailableError, match="OpenML 46359 failed"):
        open_dataset(tmp_path)
    assert not [*tmp_path.rglob("*.arff"), *tmp_path.rglob("*.partial")]
    assert open_dataset(tmp_path).labels.sum() == 200


@pytest.mark.parametrize("path", [DESCRIPTION_PATH, FILE_PATH])
@pytest.mark.parametrize(
    ("fault", "expected_delay"),
    [
        (reply_with(b"<html>Bad gateway</html>", 502), 1),
        (reply_with(status=429, headers={"Retry-After": 7}), 7),
        (reply_with_api_error("107", "Database connection error"), 1),
        (TRUNCATED_FILE, 1),
    ],
)
def test_transient_failure_is_retried(path, fault, expected_delay, server, tmp_path):
    server.faults[path].append(fault)
    openml.download_dataset(46359, tmp_path, ignore_event)
    assert openml.get_download_path(46359, tmp_path).read_bytes() == ARFF
    assert server.delays == [expected_delay]


def test_timeout_is_retried_with_backoff(server, tmp_path, monkeypatch):
    monkeypatch.setattr(openml, "TIMEOUT_SECONDS", 0.05)
    server.faults[DESCRIPTION_PATH] += [wait_for_disconnect] * 4
    with pytest.raises(UnavailableError, match=r"timeout=0\.05 s, in 4 attempts"):
        open_dataset(tmp_path)
    assert server.delays == [1, 2, 4]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (reply_with_api_error("111", "Unknown dataset"), "error 111: Unknown dataset"),
        (reply_with(status=404), "HTTP 404"),
        (reply_with(b"<html>Sign in</html>"), "not a dataset description"),
    ],
)
def test_permanent_failure_is_reported_without_retry(fault, cause, server, tmp_path):
    server.faults[DESCRIPTION_PATH].append(fault)
    with pytest.raises(UnavailableError, match=cause):
        open_dataset(tmp_path)
    assert server.requests == [DESCRIPTION_PATH]


def test_deactivated_dataset_is_not_downloaded(server, tmp_path):
    server.description["status"] = "deactivated"
    with pytest.raises(UnavailableError, match="deactivated"):
        open_dataset(tmp_path)
    assert server.requests == [DESCRIPTION_PATH]


@pytest.mark.parametrize("ignored", [["sales region", "score"], '"sales region","score"'])
def test_ignored_and_row_id_attributes_are_excluded(ignored, server, tmp_path):
    server.description |= {"ignore_attribute": ignored, "row_id_attribute": "age"}
    table = open_dataset(tmp_path)
    assert [column.name for column in table.columns] == ["amount"]
    assert table.info.excluded_columns["age"] == "OpenML's row id"


def test_progress_counts_encoded_bytes(server, tmp_path, monkeypatch):
    monkeypatch.setattr(openml, "_MIN_PROGRESS_BYTES", 1)
    events = []
    openml.download_dataset(46359, tmp_path, events.append)
    size = len(ENCODED_ARFF)
    assert events[-2:] == [DownloadProgress("OpenML 46359", size, size, finished) for finished in (False, True)]


def test_offline_mode_makes_no_request(server, tmp_path, monkeypatch):
    monkeypatch.setenv("FRAUDBENCH_OFFLINE", "1")
    with pytest.raises(UnavailableError, match="--fraud-data-dir"):
        open_dataset(tmp_path)
    assert not server.requests


@pytest.mark.end_to_end
def test_run_announces_download_and_fetches_selected_dataset_once(server, project):
    selection = "--fraud-datasets=fraud-detection,click-small", "--fraud-sizes=500", "-k", "detection"
    project.run_pytest(*selection, "--collect-only").assert_success()
    assert not server.requests
    result = project.run_pytest(*selection)
    result.assert_success()
    assert result.output.index("will download fraud-detection") < result.output.index("licence: CC BY 4.0")
    arguments = "run", "openml:46359", "--target=bad_flag", "--methods=linear", "--sizes=500"
    project.run_fraudbench(*arguments).assert_success()
    assert server.requests == [DESCRIPTION_PATH, FILE_PATH]
