"""The report's figures. Each `plot_*` function returns None if it has no data."""
