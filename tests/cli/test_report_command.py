from pathlib import Path


def test_report_rebuilds_report_of_stored_run(stored_run, call_main):
    report_path = Path("output", "report.md")
    report_path.unlink()
    assert f"Report: {report_path.with_suffix('.html')}" in call_main("report", "output").assert_success().output
    assert "FraudGBM" in report_path.read_text(encoding="utf-8")
