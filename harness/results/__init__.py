"""What a run measured, and the files that hold it."""
