"""Files of named arrays (MATLAB, HDF5 and numpy's .npz), and the meaning of an array's axes."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from lpsdsl.data.blocks import Block, encode_array
from lpsdsl.data.cells import shown
from lpsdsl.data.sources.content import Content
from lpsdsl.data.sources.formats import batches
from lpsdsl.data.sources.memory import table_in_memory
from lpsdsl.data.table import Header, Places, Table, faults_as, needs_extra
from lpsdsl.errors import DataError, did_you_mean, some_of
from lpsdsl.schema import Time

TRIAL = "trial"
# Each array's shape by its name, and what loads one.
_Contents = tuple[dict[str, tuple[int, ...]], Callable[[str], Any]]
_MATLAB_NUMBERS = re.compile("double|single|logical|sparse|u?int[0-9]+|cell")


def array_format(content: Content) -> str | None:
    with content.raw() as file:
        is_archive = file.read(4) == b"PK\x03\x04" and zipfile.is_zipfile(file)
        names = zipfile.ZipFile(file).namelist() if is_archive else []
    if names and all(name.endswith(".npy") for name in names):
        return "numpy"
    start = content.start(16)
    if start.startswith((b"MATLAB 7.3", b"\x89HDF")):
        return "HDF5" if start[1:4] == b"HDF" else "MATLAB 7.3"
    return "MATLAB" if re.match(rb"MATLAB \d\.\d MAT", start) else None


@contextmanager
def _contents(content: Content, form: str) -> Iterator[_Contents]:
    with (content if form == "numpy" else content.unpacked()).raw() as file:
        if form == "numpy":
            with np.load(file) as archive:
                yield {name: archive[name].shape for name in archive.files}, archive.__getitem__
        elif form == "MATLAB":
            from scipy.io import loadmat, whosmat

            shapes = {name: shape for name, shape, kind in whosmat(file) if _MATLAB_NUMBERS.fullmatch(kind)}
            yield shapes, lambda name: loadmat(file, variable_names=[name])[name]
        else:
            with needs_extra(f"{content.name} is an HDF5 file", "hdf5", "h5py"):
                import h5py
            with h5py.File(file, "r") as store:
                paths: list[str] = []
                store.visit(paths.append)
                sets = {path: store[path] for path in paths if isinstance(store[path], h5py.Dataset) and path[0] != "#"}
                # MATLAB stores its axes in reverse.
                way = 1 if form == "HDF5" else -1
                shapes = {path: array.shape[::way] for path, array in sets.items() if array.dtype.kind in "biuf"}
                yield shapes, lambda name: sets[name][()] if way > 0 else sets[name][()].T


def chosen_array(content: Content, form: str, name: str | None) -> tuple[str, Any]:
    """The array that is named, or else the only table among them; and what to call it."""
    with faults_as(content.name, f"a {form} file"), _contents(content, form) as (shapes, load):
        listed = some_of(f"{shown(key)} ({_spelled(shape)})" for key, shape in shapes.items()) or "no array of numbers"
        if name is None:
            tables = [key for key, shape in shapes.items() if sum(length > 1 for length in shape) > 1] or list(shapes)
            if len(tables) != 1:
                raise DataError(f"{content.name} holds {listed}" + "\n  choose one with --array NAME" * bool(tables))
            [name] = tables
        elif (name := name.lstrip("/")) not in shapes:
            hint = did_you_mean(name, shapes) or f"it holds {listed}"
            raise DataError(f"{content.name} has no array {shown(name)}; {hint}")
        array = load(name)
    return f"{content.name}, array {shown(name)}", array.toarray() if hasattr(array, "toarray") else array


def _spelled(shape: Sequence[int]) -> str:
    return " × ".join(f"{length:,}" for length in shape) or "one number"


def transposed(name: str, shape: Sequence[int]) -> str | None:
    """A message if the array has many more columns than rows, as recordings of cells × bins do."""
    if len(shape) != 2 or shape[1] < max(100, 3 * shape[0]):
        return None
    return (
        f"{name} is {_spelled(shape)}, which looks transposed: a row is one observation, and a column one variable. "
        "If it is, add --axes columns,rows; if not, --axes rows,columns"
    )


class AxesTable(Table):
    """An array whose axes the user has named. Its rows are in time if there are trials, which get a last column."""

    def __init__(self, name: str, array: Any, axes: str | Sequence[str] | None) -> None:
        if axes is None and array.ndim == 3:
            raise DataError(
                f"{name} is {_spelled(array.shape)}, so say what its three axes are, as in --axes trials,columns,rows\n"
                "  a column is a variable, such as a cell, and a row an occasion, such as a bin"
            )
        listed = axes.split(",") if isinstance(axes, str) else axes or ("rows", "columns")
        words, known = [str(word).strip() for word in listed], ("trials", "rows", "columns")[-len(listed) :]
        if sorted(words) != sorted(known) or len(words) < 2:
            raise DataError(
                f"--axes lists `rows`, `columns` and perhaps `trials`, once each, not {shown(','.join(words))}"
            )
        if len(words) != array.ndim:
            raise DataError(f"{name} is {_spelled(array.shape)}, so it does not have the axes {', '.join(words)}")
        array = array.transpose([words.index(word) for word in known])
        self.array, header = array if "trials" in words else array[None], Header.unnamed(array.shape[-1])
        if "trials" in words:
            self.time = Time(None, (TRIAL,))
            header = replace(header, names=(*header.names, TRIAL), row_numbers=frozenset([array.shape[-1]]))
        super().__init__(name, header)

    def blocks(self, columns: Sequence[int]) -> Iterator[tuple[Block, Places]]:
        trials, length, width = self.array.shape
        cells = [j for j in columns if j < width]
        for part in batches(self.name, trials * length, max(len(cells), 1) * 8):
            trial, row = np.divmod(np.arange(part.start, part.stop), length)
            within = self.array[trial[0] : trial[-1] + 1, :, cells] if trials > 1 else self.array[:, part, cells]
            matrix = within.reshape(within.shape[0] * within.shape[1], -1)[row[0] * (trials > 1) :][: len(row)]
            [(block, _)] = table_in_memory(matrix, self.name).blocks(range(len(cells)))
            if len(cells) < len(columns):
                block = block.beside([encode_array(trial + 1)])
                order = [cells.index(j) if j < width else len(cells) for j in columns]
                block = Block(block.codes[:, order], [block.legends[j] for j in order])
            yield block, range(part.start + 1, part.stop + 1)
