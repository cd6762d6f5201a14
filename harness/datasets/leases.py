"""Marks a cache entry as being read, so that no other run deletes it.

A lease is a locked file. The operating system drops the lock when its process ends, however it ends.
"""

import uuid
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

_LEASE_DIRECTORY = "leases"


def acquire_lease(entry_directory: Path) -> BaseFileLock:
    """Return a lease on a cache entry. It lasts until the returned object is garbage collected."""
    lease_directory = entry_directory / _LEASE_DIRECTORY
    lease_directory.mkdir(exist_ok=True)
    lease = FileLock(lease_directory / uuid.uuid4().hex, thread_local=False)
    lease.acquire()
    return lease


def count_active_leases(entry_directory: Path) -> int:
    """Return the number of readers of a cache entry, and delete the files of expired leases."""
    lease_count = 0
    for path in (entry_directory / _LEASE_DIRECTORY).glob("*"):
        try:
            with FileLock(path, blocking=False):
                pass
        except Timeout:
            lease_count += 1
        else:
            path.unlink(missing_ok=True)
    return lease_count
