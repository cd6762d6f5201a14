"""The record of which files in a directory fraudbench wrote."""

import json
from pathlib import Path, PurePath

from harness.results.layout import MANIFEST_FILE
from harness.utils.hashing import hash_file
from harness.utils.io import write_atomic

_HEADER = "# The files that fraudbench wrote here, with their SHA-256. It deletes or overwrites no others."


def is_contained(directory: Path, relative_path: str) -> bool:
    """Return whether `relative_path` names an entry below `directory` without passing through a symbolic link."""
    path = PurePath(relative_path)
    if path.anchor or not path.parts or ".." in path.parts or "\0" in relative_path:
        return False
    return not any((directory / part).is_symlink() for part in (path, *path.parents[:-1]))


def _encode_entry(relative_path: str, sha256: str | None) -> str:
    # The newline comes first, so that an entry after a partly written one is on a line of its own.
    return "\n" + json.dumps([relative_path, sha256])


class Manifest:
    """An append-only list of files with their hashes.

    An entry is appended before its file is written, so no crash leaves a file of ours unlisted. A file that is
    rewritten has one entry per version for the same reason. An entry without a hash matches any content.

    Parameters
    ----------
    root : Path
        The output directory. Entries are relative to it.
    subdirectory : str
        Where the manifest file is stored.
    """

    def __init__(self, root: Path, subdirectory: str = "") -> None:
        self._root = root
        self.path = root / subdirectory / MANIFEST_FILE
        self._hashes: dict[str, set[str | None]] = {}
        self.exists = self.path.is_file()
        if self.exists:
            self._load_entries()

    def _load_entries(self) -> None:
        for line in self.path.read_bytes().splitlines():
            try:
                entry = json.loads(line)
            except ValueError:  # the header, a partly written entry or a merge conflict marker
                continue
            match entry:
                case [str(relative_path), str() | None as sha256]:
                    self.include_file(relative_path, sha256)

    def include_file(self, relative_path: str, sha256: str | None) -> None:
        """List a file in memory only."""
        self._hashes.setdefault(relative_path, set()).add(sha256)

    def owns_file(self, relative_path: str) -> bool:
        """Return whether `relative_path` is listed and is a regular file inside the output directory."""
        if relative_path not in self._hashes or not is_contained(self._root, relative_path):
            return False
        return (self._root / relative_path).is_file()

    def list_files(self) -> list[str]:
        """Return the listed files that exist."""
        return list(filter(self.owns_file, self._hashes))

    def is_modified(self, relative_path: str) -> bool:
        """Return whether a listed file differs from every version that was written."""
        hashes = self._hashes[relative_path]
        return None not in hashes and hash_file(self._root / relative_path) not in hashes

    def append_entry(self, relative_path: str, sha256: str | None) -> None:
        """Record that `relative_path` is about to be written."""
        if sha256 in self._hashes.get(relative_path, ()):
            return
        if not self.exists:
            self.save_entries()
        with self.path.open("ab") as file:
            file.write(_encode_entry(relative_path, sha256).encode())
        self.include_file(relative_path, sha256)

    def save_entries(self) -> None:
        """Rewrite the manifest atomically, without the entries of files that no longer exist."""
        self._hashes = {relative_path: self._hashes[relative_path] for relative_path in self.list_files()}
        lines = [_encode_entry(path, sha256) for path, hashes in self._hashes.items() for sha256 in hashes]
        write_atomic(self.path, "".join([_HEADER, *lines]).encode())
        self.exists = True
