"""Model files: JSON, compressed if the name ends in ``.gz``."""

import contextlib
import gzip
import io
import json
import os
import secrets
import shutil
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from puretree import checks
from puretree.records.ensemble import Model
from puretree.storage.plain import MAX_BYTES, FormatError, default_limit
from puretree.storage.reading import read_model
from puretree.storage.writing import document

# Up to level 3 deflate shrinks nothing by more than 230 times, which is within ``default_limit``.
_GZIP_LEVEL = 3
_BLOCK_BYTES = 2**20
_WRITE_PERMISSIONS = 0o222  # for the owner, the group or others


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model as JSON. Whatever happens, ``path`` holds the earlier file or all of this."""
    text = _text(document(model, may_pack=True))
    path = _as_path(path)
    with _replacing(path) as file, contextlib.ExitStack() as stack:
        sink: Any = file
        if path.suffix == ".gz":  # with no name or time in it, equal models give equal files
            sink = stack.enter_context(gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0))
        for piece in text:
            sink.write(piece.encode("utf-8", "backslashreplace"))


def load(path: str | os.PathLike[str], *, max_bytes: int | None = None) -> Any:
    """The model in a file, which need not be trusted: a fault is a ``FormatError``.

    ``max_bytes`` limits the text, once decompressed, and the count of numbers that its packed
    trees unpack to. By default that is 2 GiB, and less for a small file.
    """
    path = _as_path(path)
    limit = None if max_bytes is None else checks.whole("max_bytes", max_bytes, 1, 2**62)
    try:
        return read_model(*_parsed(path, limit))
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None


def _as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(
            f"path is a {type(path).__name__}. Pass a file's name; "
            "for anything else use pt.to_data or pt.from_data."
        )
    return Path(path)


def _text(record: dict[str, Any]) -> Iterator[str]:
    """A line for each field, feature, node and member."""
    spaced = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    tight = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode

    def member(entry: dict[str, Any]) -> str:
        """Packed nodes bypass the encoder, which is slow to find nothing to escape in base64."""
        if "kept" not in entry.get("nodes", ()):
            return tight(entry)
        others = tight({key: x for key, x in entry.items() if key != "nodes"})
        columns = ",".join(
            f'"{field}":[{count},"{mask}","{planes}"]'
            for field, (count, mask, planes) in entry["nodes"].items()
        )
        return f'{others[:-1]},"nodes":{{{columns}}}}}'

    for n, (key, field) in enumerate(record.items()):
        dumps = member if key in ("members", "final") else spaced
        yield ",\n" if n else "{\n"
        if isinstance(field, Iterator):
            yield f' "{key}": ['
            for i, entry in enumerate(field):
                yield (",\n  " if i else "\n  ") + dumps(entry)
            yield "\n ]"
        else:
            yield f' "{key}": {dumps(field)}'
    yield "\n}\n"


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of ``path`` once it is whole and on the disk."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {target.parent} to save in. Make it first.")
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is a folder or a device. Pass the name of an ordinary file.")
    if target.exists() and not _is_writable(target):
        raise PermissionError(f"{path} is read-only. Make it writable, or save under another name.")

    draft = target.with_name(f".puretree-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _is_writable(path: Path) -> bool:
    """The mode is asked too, since the superuser has access even to a read-only file."""
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & _WRITE_PERMISSIONS)


def _parsed(path: Path, limit: int | None) -> tuple[Any, int]:
    """The file's data, and the limit that applies to it."""
    try:
        text = _bytes(path, limit or MAX_BYTES)
        limit = limit or default_limit(len(text))
        if path.suffix == ".gz":
            text = _decompressed(text, limit)
        return json.loads(text, object_pairs_hook=_object), limit
    except FormatError:
        raise
    except RecursionError:
        raise FormatError("The JSON nests far deeper than a model's. Pass a model file.") from None
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        expected = "gzipped JSON" if path.suffix == ".gz" else "JSON"
        raise FormatError(
            f"The file is cut short, damaged or not {expected} ({error}). Copy or save it again; "
            "its name must end in .gz exactly if it is compressed."
        ) from None


def _decompressed(stored: bytes, limit: int) -> bytes:
    """A compressed file's text, which is measured before any of it is kept."""
    with gzip.open(io.BytesIO(stored)) as text:
        _check_size(text.seek(limit + 1), limit)
    return gzip.decompress(stored)


def _bytes(path: Path, limit: int) -> bytes:
    """A file's bytes, up to the limit. One read takes an ordinary file, but a pipe has no size."""
    size = path.stat().st_size
    _check_size(size, limit)
    blocks = []
    total = 0
    with path.open("rb") as file:
        block = file.read(size + 1)
        while block:
            blocks.append(block)
            total += len(block)
            _check_size(total, limit)
            block = file.read(_BLOCK_BYTES)
    return b"".join(blocks)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise FormatError(
            f"The file holds more than the limit of {limit:,} bytes of text. "
            "If you trust it, pass a larger max_bytes=."
        )


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object. A repeated key becomes an unknown one, which is then refused in its place."""
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        record[f"{key}, a second time"] = None
    return record
