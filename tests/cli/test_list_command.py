import sys


def read_statuses(output):
    """Return the status line under which each name is listed."""
    statuses, status = {}, None
    for line in output.splitlines():
        if line.startswith("    "):
            statuses[line.strip()] = status
        else:
            status = line.strip()
    return statuses


def test_list_shows_status_and_remedy(stored_run, call_main):
    output = call_main("list").assert_success().output
    statuses = read_statuses(output)
    assert (statuses["claims"], statuses["ours"], statuses["ieee-synthetic"]) == ("ready", "ready", "ready (synthetic)")
    assert statuses["ieee-cis"].startswith("not ready")
    assert "--data-dir=DIR" in statuses["ieee-cis"]
    assert statuses["TabPFN"].startswith("not ready")
    assert output.index("claims") < output.index("not ready")
    assert "--fraud-" not in output


def test_list_shows_missing_package(call_main, monkeypatch):
    monkeypatch.setitem(sys.modules, "catboost", None)
    statuses = read_statuses(call_main("list").assert_success().output)
    assert statuses["XGB_default"] == "ready"
    assert statuses["CB_default"].startswith("not ready")
    assert "catboost" in statuses["CB_default"].lower()
    assert statuses["LogisticMeta_GBM"] == statuses["CB_default"]
