"""A benchmark run, independent of its front end."""
