"""The commands behind every measured figure in docs/speed.md and docs/gate.md."""
