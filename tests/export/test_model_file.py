import io
import json
import pickle
import zipfile

import numpy as np
import pytest

from harness import load_model
from harness.export import archive
from harness.export.archive import ModelFileError


def copy_archive(source_path, path, replace_member):
    """Copy a model file, passing each member's name and content through `replace_member`."""
    with zipfile.ZipFile(source_path) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as copy:
        for name in source.namelist():
            copy.writestr(name, replace_member(name, source.read(name)))
    return path


def encode_array(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["XGB_fast", "FraudGBM", "MLP_raw"])
def test_builtin_model_holds_no_pickle_or_class_path(payment_run, name, monkeypatch):
    path = payment_run.get_model_path(name)
    with zipfile.ZipFile(path) as file:
        assert {name.rpartition(".")[2] for name in file.namelist()} <= {"json", "npy", "ubj", "txt"}
        assert b"harness." not in file.read("model.json")
    monkeypatch.delattr(pickle, "loads")
    monkeypatch.delattr(pickle, "load")
    assert load_model(str(path)).metadata["method"] == name


@pytest.mark.parametrize(
    ("suffix", "content", "expected_message"),
    [
        ("format.json", b'{"format": "fraudbench-model", "version": 2}', "format version 2.*Upgrade"),
        ("format.json", b"[]", "is not a model"),
        ("model.json", b"{}", "is damaged"),
        ("model.json", b"[" * 100_000, "is damaged"),
        (".ubj", b"{}", "is damaged"),
        (".npy", encode_array(np.array([{}], object)), "is damaged.*allow_pickle"),
        (".npy", encode_array(np.array(["text"])), "is damaged.*expected numbers"),
        (".npy", encode_array(np.zeros(3)), "is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_load_refuses_invalid_member(model_path, suffix, content, expected_message, tmp_path):
    path = copy_archive(model_path, tmp_path / "model", lambda name, old: content if name.endswith(suffix) else old)
    with pytest.raises(ModelFileError, match=expected_message):
        load_model(path)


@pytest.mark.parametrize(
    ("modify", "expected_message"),
    [
        (lambda document: document["parts"][0]["estimator"].update(type="collections:Counter"), "is damaged"),
        (lambda document: document["parts"][0]["estimator"].update(type="pickle"), "--allow-pickle"),
        (lambda document: document["parts"][0].update(bases=[0]), "is damaged"),
        (
            lambda document: document["parts"].append(document["parts"][0] | {"bases": [0] * 1000}),
            "more than 1000 estimators",
        ),
        (lambda document: document["preprocessors"][0]["columns"].pop(), "is damaged"),
        (lambda document: document["calibration"]["knots"].reverse(), "increasing knots"),
        (lambda document: document.update(threshold=0.999), "not that of the calibration"),
        (lambda document: document.update(threshold=np.nan), "non-finite number NaN"),
        (lambda document: document["history"]["entities"][0]["keys"].pop(), "beyond its 39 keys"),
    ],
)
def test_load_refuses_inconsistent_document(model_path, modify, expected_message, tmp_path):
    def replace_member(name, content):
        if name != "model.json":
            return content
        document = json.loads(content)
        modify(document)
        return json.dumps(document)

    with pytest.raises(ModelFileError, match=expected_message):
        load_model(copy_archive(model_path, tmp_path / "model", replace_member))


def test_load_refuses_truncated_or_missing_file(model_path, tmp_path):
    with pytest.raises(ModelFileError, match="There is no file"):
        load_model(tmp_path / "model")
    (tmp_path / "model").write_bytes(model_path.read_bytes()[:-100])
    with pytest.raises(ModelFileError, match="or it is truncated"):
        load_model(tmp_path / "model")


def test_load_refuses_extreme_compression(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_SMALL_UNPACKED_BYTES", 1000)
    archive.write_archive(tmp_path / "model", {"padding": np.zeros(10**6)})
    with pytest.raises(ModelFileError, match="unpacks to 8,000,"):
        load_model(tmp_path / "model")
