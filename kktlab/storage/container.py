"""The outside of a certificate file: its version, its checksum, and its way to and from disk."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from kktlab.errors import InputError, UnsupportedError

KIND = "kktlab certificate"
VERSION = 2
MAX_BYTES = 1 << 30  # reading takes about four times the file's size in memory
ABANDONED = 3600  # seconds after which any save removes a temporary file; writing takes far less


def checksum(content: Any) -> str:
    return hashlib.sha256(_text(content, sort_keys=True)).hexdigest()


def _text(value: Any, *, sort_keys: bool = False) -> bytes:
    return json.dumps(value, sort_keys=sort_keys, separators=(",", ":")).encode()


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a certificate file, but got {type(path).__name__}.")
    if "\0" in str(path):
        raise InputError(f"{path!r} is not a path: it holds a null character.")
    return Path(path)


def write(path: Path, content: dict[str, Any]) -> None:
    """A reader sees the old file or the new one, never a part of either."""
    data = _text({"kind": KIND, "format": VERSION, "sha256": checksum(content), "content": content})
    if len(data) >= MAX_BYTES:
        raise UnsupportedError(f"The certificate needs {len(data):,} bytes; the limit is 1 GiB.")
    target = Path(os.path.realpath(path))
    prefix = f".kktlab-{checksum(target.name)[:16]}-"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is not a regular file. Give a file's name.")
        earlier = list(target.parent.glob(".kktlab-*.tmp"))
        while not _replace(target, target.with_name(f"{prefix}{uuid.uuid4().hex}.tmp"), data):
            pass
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    # These were left by killed saves. If one belongs to a save still running, that starts again.
    for temporary in earlier:
        with suppress(OSError):  # it is gone already, or is another user's
            if (
                temporary.name.startswith(prefix)
                or temporary.stat().st_mtime < time.time() - ABANDONED
            ):
                temporary.unlink()


def _replace(target: Path, temporary: Path, data: bytes) -> bool:
    """False if another save removed the temporary file before it was renamed."""
    stream = temporary.open("xb")
    try:
        with stream:
            if target.exists():  # a file that was private stays so
                shutil.copymode(target, temporary)
            stream.write(data + b"\n")
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(target)
    except FileNotFoundError:
        return False
    finally:
        temporary.unlink(missing_ok=True)
    return True


def read(path: Path) -> Any:
    """The content, once the kind, the version and the checksum are right."""
    try:
        with path.open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > MAX_BYTES:
                raise InputError(f"{path} is larger than 1 GiB, the limit for a certificate file.")
            data = stream.read(MAX_BYTES)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        whole = json.loads(data)
        del data
        digest = checksum(whole.get("content")) if isinstance(whole, dict) else None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged or is not a certificate file: it is not JSON ({error})."
        ) from None
    if not isinstance(whole, dict) or whole.get("kind") != KIND:
        raise InputError(f"{path} is not a certificate file. Write one with Certificate.save.")
    version = whole.get("format")
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is damaged: it has no format number. Save it again.")
    if version > VERSION:
        raise UnsupportedError(
            f"{path} has the newer format {version}, and this kktlab reads formats up to "
            f"{VERSION}. Upgrade kktlab."
        )
    if whole.get("sha256") != digest:
        raise InputError(f"{path} is damaged: its checksum is wrong. Save it again.")
    return migrated(whole.get("content"), version)


def migrated(content: Any, version: int) -> Any:
    """The content as the present format has it."""
    if version == 1 and isinstance(content, dict):
        content = {**content, "feas_tol": None, "fixed_evidence": None}
        for part, added in (("problem", "integers"), ("claim", "fractions")):
            if isinstance(content.get(part), dict):
                content[part] = {**content[part], added: None}
    return content
