import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from harness.exceptions import ConfigError, UnavailableError
from harness.methods import checkpoints
from harness.methods.checkpoints import CHECKPOINT_SOURCES, needs_download, obtain_checkpoint
from harness.utils.environment import NON_INTERACTIVE_ENVIRONMENT

CONTENT = b"published weights"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def simulate_installation(monkeypatch):
    monkeypatch.setattr(checkpoints, "find_spec", lambda package: True)
    monkeypatch.setitem(CHECKPOINT_SOURCES, "TabICL", replace(CHECKPOINT_SOURCES["TabICL"], sha256=SHA256))


@pytest.fixture
def hub(monkeypatch):
    """A loopback server in place of the Hugging Face Hub."""
    constants = pytest.importorskip("huggingface_hub.constants", reason="needs the foundation extra")
    state = SimpleNamespace(content=CONTENT, status=200, paths=[])

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.paths.append(self.path)
            self.send_response(state.status)
            self.send_header("X-Repo-Commit", CHECKPOINT_SOURCES["TabICL"].revision)
            self.send_header("X-Error-Message", "The last line of the explanation")
            self.send_header("ETag", hashlib.sha256(state.content).hexdigest())
            self.send_header("Content-Length", str(len(state.content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(state.content)

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        for name in ("HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_IMPLICIT_TOKEN"):
            monkeypatch.setattr(constants, name, value=True)
        for name, value in (NON_INTERACTIVE_ENVIRONMENT | {"FRAUDBENCH_OFFLINE": "0"}).items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        server.shutdown()


def test_needs_download_without_package(monkeypatch, tmp_path):
    monkeypatch.setattr(checkpoints, "find_spec", lambda package: None)
    with pytest.raises(UnavailableError, match=r"pip install '\.\[foundation\]'"):
        needs_download("TabICL", None, tmp_path)


@pytest.mark.parametrize(("name", "needs_token"), [("TabPFN", True), ("TabPFN_v3_5", True), ("TabPFN_v2", False)])
def test_needs_download_offline_names_remedy(tmp_path, name, needs_token):
    with pytest.raises(UnavailableError, match=f"--fraud-checkpoint={name}=FILE") as raised:
        needs_download(name, None, tmp_path)
    assert ("TABPFN_TOKEN" in str(raised.value)) is needs_token


def test_needs_download_refuses_missing_named_file(tmp_path):
    with pytest.raises(ConfigError, match=r"no checkpoint file absent\.ckpt") as raised:
        needs_download("TabICL", tmp_path / "absent.ckpt", tmp_path)
    assert str(tmp_path) not in raised.value.public_message


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [("TabICL", CONTENT, True), ("TabICL", b"other", False), ("TabPFN", CONTENT, False)],
)
def test_named_file_is_published_only_with_pinned_hash(tmp_path, name, content, expected):
    path = tmp_path / CHECKPOINT_SOURCES[name].file
    path.write_bytes(content)
    info = obtain_checkpoint(name, path, tmp_path).info
    assert (info.published, info.sha256) == (expected, hashlib.sha256(content).hexdigest())


def test_non_commercial_weights_are_flagged_under_any_name(monkeypatch, tmp_path):
    monkeypatch.setitem(CHECKPOINT_SOURCES, "TabPFN_v3_5", replace(CHECKPOINT_SOURCES["TabPFN_v3_5"], sha256=SHA256))
    path = tmp_path / "weights.safetensors"
    path.write_bytes(CONTENT)
    info = obtain_checkpoint("TabPFN_v2", path, tmp_path).info
    assert (info.published, info.non_commercial) == (False, True)


def test_download_requests_pinned_revision_once(hub, tmp_path):
    source = CHECKPOINT_SOURCES["TabICL"]
    assert needs_download("TabICL", None, tmp_path)
    checkpoint = obtain_checkpoint("TabICL", None, tmp_path)
    assert checkpoint.path.read_bytes() == CONTENT
    assert checkpoint.info.published
    assert set(hub.paths) == {f"/{source.repository}/resolve/{source.revision}/{source.file}"}
    hub.paths.clear()
    assert not needs_download("TabICL", None, tmp_path)
    assert obtain_checkpoint("TabICL", None, tmp_path) == checkpoint
    assert not hub.paths


def test_download_replaces_corrupt_cache_entry(hub, tmp_path):
    obtain_checkpoint("TabICL", None, tmp_path).path.write_bytes(CONTENT[:5])
    assert obtain_checkpoint("TabICL", None, tmp_path).path.read_bytes() == CONTENT


def test_download_with_other_hash_is_discarded(hub, tmp_path):
    hub.content = b"other weights"
    with pytest.raises(UnavailableError, match=f"expected {SHA256}"):
        obtain_checkpoint("TabICL", None, tmp_path)
    assert not list(tmp_path.rglob("*.ckpt"))


def test_failed_download_keeps_whole_error_text(hub, tmp_path):
    hub.status = 403
    with pytest.raises(UnavailableError, match="The last line of the explanation"):
        obtain_checkpoint("TabICL", None, tmp_path)
