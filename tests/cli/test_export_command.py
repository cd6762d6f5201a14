def test_export_refuses_directory_without_run(call_main):
    call_main("export", ".", "--output", "model.fraudbench").assert_failure("holds no run")


def test_export_refuses_run_of_earlier_version(call_main, stored_run):
    result = call_main("export", "output", "--output", "model.fraudbench")
    result.assert_failure("has no scores/inputs.json", "Run the benchmark again")
    assert not (stored_run / "model.fraudbench").exists()
