"""Writes a file whole, or not at all."""

import os
from pathlib import Path

from monitor.errors import InputError


def write_file(path: Path, content: str | bytes) -> None:
    """A reader sees the old file or the new one, never half of one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        cause = "it is a file" if path.parent.is_file() else error.strerror
        raise InputError(
            f"cannot write to the folder {path.parent}: {cause}; mend that, or name another folder"
        ) from None
