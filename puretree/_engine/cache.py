"""Compiled kernels on disk. A cache is an aid, so nothing that is wrong with it fails a call.

numba's own notices a change only in a kernel's own file, ignores a folder that is read-only, raises
on a damaged file, and can't be asked whether it has a kernel. This one has a file for each kernel,
named for everything that the machine code depends on.
"""

import functools
import hashlib
import os
import pickle
import re
import sys
import uuid
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, registry, serialize
from numba.misc.appdirs import AppDirs

_ENGINE = Path(__file__).parent
_ENGINE_IMPORT = re.compile(r"^from puretree\._engine\.?(\S*) import", re.MULTILINE)


@functools.cache
def digest(source: Path) -> str:
    """A hash of a file, the engine's files that it imports, the compiler and the processor."""
    texts: dict[Path, str] = {}
    waiting = [source]
    while waiting:
        path = waiting.pop()
        if path in texts:
            continue
        texts[path] = path.read_text("utf-8")
        for module in _ENGINE_IMPORT.findall(texts[path]):
            named = _ENGINE.joinpath(*module.split("."))
            waiting += named.glob("*.py") if named.is_dir() else [named.with_suffix(".py")]

    processor = registry.cpu_target.target_context.codegen().magic_tuple()
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    everything = sorted(texts.values()), processor, versions
    return hashlib.sha256(repr(everything).encode()).hexdigest()[:16]


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One kernel's file. It is read from any of the folders, and written to the first writable."""

    def __init__(self, name: str) -> None:
        users = Path(AppDirs("numba", appauthor=False).user_cache_dir, "puretree")
        folders = [_ENGINE / "__pycache__", users]
        if numba.config.CACHE_DIR:
            folders = [Path(numba.config.CACHE_DIR, "puretree")]
        self._paths = [folder / f"{name}.nbc" for folder in folders]

    def read(self) -> bytes | None:
        for path in self._paths:
            with suppress(OSError, zlib.error):  # zlib's checksum finds any damage
                return zlib.decompress(path.read_bytes())
        return None

    def load_overload(self, _: Any, context: Any) -> Any:
        context.refresh()
        stored = self.read()
        if stored is None:
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, _: Any, compiled: Any) -> None:
        stored = zlib.compress(serialize.dumps(compiled._reduce()))
        for path in self._paths:
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                unfinished = path.with_suffix(f".{uuid.uuid4().hex}")
                unfinished.write_bytes(stored)
                os.replace(unfinished, path)
                return
