from harness.cluster.sources import find_source_files

FILES = {
    "fraud_model.py": "import json, numpy, absent\ndef make(seed):\n    from fraud_features.amounts import scale\n",
    "fraud_features/__init__.py": "from . import amounts\n",
    "fraud_features/amounts.py": "import fraud_constants\n",
    "fraud_features/draft.py": "def (",
    "fraud_features/customers.csv": "name\n",
    "fraud_constants.py": "import fraud_model\n",
    "fraud_secrets.py": "",
}


def test_only_importable_project_source_is_found(tmp_path, monkeypatch):
    (tmp_path / "fraud_features").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    expected_names = FILES.keys() - {"fraud_features/customers.csv", "fraud_secrets.py"}
    assert find_source_files("fraud_model:make") == {name: tmp_path / name for name in expected_names}
