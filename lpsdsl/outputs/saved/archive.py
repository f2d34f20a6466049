"""The `.npz` form of a saved fit: the same document, with its long lists as arrays beside it."""

from __future__ import annotations

import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from lpsdsl.arrays import Ints

_DOCUMENT = "document"
_SAMPLED_NAMES = 1_000
# The kind and the number of axes of each array. Its name is its place in the JSON form.
_ARRAYS = {
    "parameters.name": ("U", 1),
    "parameters.estimate": ("f", 1),
    "parameters.se": ("f", 1),
    "parameters.inclusion": ("f", 1),
    "parameters.status": ("i", 1),
    "covariance": ("f", 2),
    "selection.weights": ("f", 2),
    "bootstrap.replicates": ("f", 2),
    "stability.refits": ("f", 2),
}


def named_weights(count: int) -> Ints:
    """The weights whose names are saved, to show that the model's are still in the saved order."""
    return np.arange(0, count, -(-count // _SAMPLED_NAMES) or 1)


def write_archive(stream: IO[bytes], document: str, arrays: Mapping[str, np.ndarray]) -> None:
    with zipfile.ZipFile(stream, "w") as archive:
        for name, array in {_DOCUMENT: np.frombuffer(document.encode(), np.uint8), **arrays}.items():
            # A member without a date makes equal fits equal files. Estimates hardly shrink, and are slow to deflate.
            member = zipfile.ZipInfo(f"{name}.npy")
            member.compress_type = zipfile.ZIP_STORED if array.dtype.kind == "f" else zipfile.ZIP_DEFLATED
            with archive.open(member, "w", force_zip64=True) as out:
                np.lib.format.write_array(out, array, allow_pickle=False)


def read_archive(content: bytes) -> tuple[bytes, dict[str, Any]]:
    """The document's text, which is empty in an archive of something else, and the arrays; or a ValueError."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            if _DOCUMENT not in archive:
                return b"", {}
            arrays = {name: np.asarray(archive[name]) for name in _ARRAYS if name in archive}
            text = np.asarray(archive[_DOCUMENT]).tobytes()
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError) as error:
        raise ValueError(error) from None
    for name, array in arrays.items():
        if (array.dtype.kind, array.ndim) != _ARRAYS[name]:
            raise ValueError(f"`{name}` is an array of the wrong kind or shape")
    return text, arrays
