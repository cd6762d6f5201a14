"""Runs fit jobs on the workers of a Dask cluster. Only `connection` and `worker_session` import Dask."""
