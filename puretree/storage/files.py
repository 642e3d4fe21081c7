"""Model files: JSON, compressed if the name ends in ``.gz``."""

import contextlib
import gzip
import json
import os
import secrets
import shutil
import zlib
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from puretree import checks
from puretree.records.ensemble import Model
from puretree.storage.plain import FormatError
from puretree.storage.reading import from_data
from puretree.storage.writing import document

MAX_BYTES = 2**31
# A compressed file may expand to this much, or to this many times its size if that is more.
# Up to level 3 deflate shrinks nothing by more than 230 times, so ``save`` stays within it.
_ALWAYS_EXPANDED, _MAX_EXPANSION, _LEVEL = 2**24, 250, 3


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model as JSON. Whatever happens, ``path`` holds the earlier file or all of this."""
    text, path = _text(document(model)), _as_path(path)
    with _replacing(path) as file, contextlib.ExitStack() as stack:
        sink: Any = file
        if path.suffix == ".gz":  # with no name or time in it, equal models give equal files
            sink = stack.enter_context(gzip.GzipFile("", "wb", _LEVEL, file, mtime=0))
        for piece in text:
            sink.write(piece.encode("utf-8", "backslashreplace"))


def load(path: str | os.PathLike[str], *, max_bytes: int | None = None) -> Model:
    """The model in a file, which need not be trusted: a fault is a ``FormatError``.

    ``max_bytes`` limits the text, once decompressed. By default that is 2 GiB, and less for a
    small compressed file.
    """
    path = _as_path(path)
    limit = None if max_bytes is None else checks.whole("max_bytes", max_bytes, 1, 2**62)
    try:
        return from_data(_parsed(path, limit))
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
    spaced = partial(json.dumps, ensure_ascii=False, allow_nan=False)
    for n, (key, field) in enumerate(record.items()):
        yield f'{"," if n else "{"}\n "{key}": '
        dumps = partial(spaced, separators=(",", ":")) if key in ("members", "final") else spaced
        if isinstance(field, Iterator):
            yield "["
            yield from (f"{',' if i else ''}\n  {dumps(x)}" for i, x in enumerate(field))
            yield "\n ]"
        else:
            yield dumps(field)
    yield "\n}\n"


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of ``path`` once it is whole and on the disk."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {target.parent} to save in. Make it first.")
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is a folder or a device. Pass the name of an ordinary file.")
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


def _parsed(path: Path, limit: int | None) -> Any:
    try:
        return json.loads(_contents(path, limit), object_pairs_hook=_object)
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


def _contents(path: Path, limit: int | None) -> bytes:
    """The file's text, which is measured before any of it is kept."""
    size = path.stat().st_size
    limit = limit or min(max(_ALWAYS_EXPANDED, _MAX_EXPANSION * size), MAX_BYTES)
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        if path.suffix == ".gz":
            size = file.seek(limit + 1)
            file.seek(0)
        if size > limit:
            raise FormatError(
                f"The file holds more than the limit of {limit:,} bytes of text. "
                "If you trust it, pass a larger max_bytes=."
            )
        return file.read(size)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object. A repeated key becomes an unknown one, which is then refused in its place."""
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        record[f"{key}, a second time"] = None
    return record
