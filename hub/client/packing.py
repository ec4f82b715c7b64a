"""A working folder as a .tar.gz, less what git would ignore."""

import gzip
import io
import os
import tarfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from hub.client.errors import ClientError
from hub.model.units import show_bytes

# Each with the folder that its patterns start from.
_Rules = Sequence[tuple[Path, GitIgnoreSpec]]


def pack(folder: Path, most: int) -> bytes:
    """The same files give the same bytes, so the hub keeps them once. Links stay links."""
    buffer, sizes = io.BytesIO(), Counter[str]()
    try:
        root = folder.resolve(strict=True)
        with (
            gzip.GzipFile(fileobj=_Bounded(buffer, most), mode="wb", compresslevel=6, mtime=0) as packed,
            tarfile.open(fileobj=packed, mode="w") as tar,
        ):
            for path in _paths_in(root, _inherited_rules(root)):
                name = path.relative_to(root)
                sizes[name.parts[0]] += path.lstat().st_size
                tar.add(path, name.as_posix(), recursive=False, filter=_without_owner)
    except OverflowError:
        largest = ", ".join(f"{name} ({show_bytes(size)})" for name, size in sizes.most_common(3))
        raise ClientError(
            f"{folder} packs to more than the hub's limits.upload_bytes, {show_bytes(most)}."
            f" The largest so far: {largest}. List what is not code in .gitignore"
        ) from None
    except OSError as error:
        raise ClientError(f"cannot upload {error.filename or folder}: {error.strerror}") from None
    if not sizes:
        raise ClientError(f"there is nothing to upload in {folder}: it is empty, or all of it is ignored")
    return buffer.getvalue()


class _Bounded:
    def __init__(self, buffer: io.BytesIO, most: int) -> None:
        self._buffer, self._most = buffer, most

    def write(self, data: bytes) -> int:
        if self._buffer.tell() + len(data) > self._most:
            raise OverflowError
        return self._buffer.write(data)

    def flush(self) -> None:
        """There is nothing between it and its buffer."""


def _inherited_rules(root: Path) -> _Rules:
    """Those of the repository that the folder lies in."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    above = [folder for folder in reversed(root.parents) if folder.is_relative_to(top)]
    files = [(top, top / ".git/info/exclude"), *((folder, folder / ".gitignore") for folder in above)]
    return [rule for folder, file in files for rule in _rules_in(folder, file)]


def _rules_in(folder: Path, file: Path) -> _Rules:
    if not file.is_file():
        return []
    patterns: list[Any] = []
    for line in file.read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines():
        with suppress(ValueError):  # git too passes over a pattern that it cannot read
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return [(folder, GitIgnoreSpec(patterns))]


def _paths_in(folder: Path, rules: _Rules) -> Iterator[Path]:
    rules = [*rules, *_rules_in(folder, folder / ".gitignore")]
    for path in (folder / name for name in sorted(os.listdir(folder))):
        is_folder = path.is_dir() and not path.is_symlink()
        # A hub's state folder holds its keys, and by default it lies in the working folder.
        if path.name == ".git" or _is_ignored(path, is_folder, rules) or (path / "admin.token").is_file():
            continue
        if is_folder or path.is_file() or path.is_symlink():
            yield path
        if is_folder:
            yield from _paths_in(path, rules)


def _is_ignored(path: Path, is_folder: bool, rules: _Rules) -> bool:
    for base, spec in reversed(rules):
        verdict = spec.check_file(path.relative_to(base).as_posix() + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member
