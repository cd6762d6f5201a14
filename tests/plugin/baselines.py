def list_saved_runs(project):
    return sorted(project.directory.glob(".benchmarks/*/*.json"))
