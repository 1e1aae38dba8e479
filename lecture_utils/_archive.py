"""The checkpoint file: a NumPy .npz that holds arrays, and JSON that says what each one is.

Nothing is pickled, so opening a file runs no code. `docs/long-runs.md` describes the format.
"""

import glob
import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._types import Array

FORMAT_VERSION = 2  # format 1 is the same, but never holds a chosen filter


def write(path: Path, method: str, contents: Any) -> None:
    """Replace the file in one step, so that a crash leaves either the old one or the new."""
    arrays: dict[str, Any] = {}
    text = json.dumps({"method": method, "contents": _encode(contents, arrays)}).encode()
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            np.savez(file, format=FORMAT_VERSION, json=np.frombuffer(text, np.uint8), **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(path: Path) -> None:
    """Those of a process that was killed while it wrote."""
    for partial in path.parent.glob(f"{glob.escape(path.name)}.[0-9]*.partial"):
        partial.unlink(missing_ok=True)


def read(path: Path, method: str, records: Sequence[type]) -> Any:
    """The contents that `method` wrote. `records` are the only classes that they may hold."""
    with path.open("rb") as file:
        try:
            if zipfile.ZipFile(file).testzip():  # NumPy misses the checksum if a header is wrong
                raise zipfile.BadZipFile
            file.seek(0)
            arrays = dict(np.load(file, allow_pickle=False))
            if (version := int(arrays["format"])) <= FORMAT_VERSION:
                tree = json.loads(arrays["json"].tobytes())
                if (writer := tree["method"]) == method:
                    classes = {record.__name__: record for record in records}
                    return _decode(tree["contents"], arrays, classes)
        except Exception as error:  # damage shows up as any of a dozen kinds
            raise ValueError(
                f"{path} is damaged, or is not a checkpoint. It has been left as it is. Restore it "
                "from a copy, or pass another path to start afresh."
            ) from error
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has checkpoint format {version}, and this lecture_utils reads up to "
            f"{FORMAT_VERSION}. Upgrade the package."
        )
    raise ValueError(f"{path} is a checkpoint of {writer}, not of {method}. Pass another path.")


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name := f"array_{len(arrays)}"] = value
        return {"array": name}
    if isinstance(value, np.random.Generator):
        return {"generator": value.bit_generator.state}
    if is_dataclass(value) or hasattr(value, "_fields"):
        names = getattr(value, "_fields", None) or [field.name for field in fields(value)]
        parts = [[name, _encode(getattr(value, name), arrays)] for name in names]
        return {"record": type(value).__name__, "parts": parts}
    if isinstance(value, dict):
        return {"parts": [[name, _encode(part, arrays)] for name, part in value.items()]}
    if isinstance(value, list | tuple):
        return [_encode(part, arrays) for part in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(tree: Any, arrays: Mapping[str, Array], classes: Mapping[str, type]) -> Any:
    if isinstance(tree, list):
        return [_decode(part, arrays, classes) for part in tree]
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]]
    if "generator" in tree:
        bits = np.random.PCG64()
        bits.state = tree["generator"]
        return np.random.Generator(bits)
    parts = {name: _decode(part, arrays, classes) for name, part in tree["parts"]}
    return classes[tree["record"]](**parts) if "record" in tree else parts
