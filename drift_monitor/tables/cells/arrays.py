"""Moves values between Arrow, NumPy and Python.

`pyarrow.array`, `pyarrow.scalar` and `Array.to_numpy` import pandas, which takes longer than
checking a small file does. These functions work on the buffers instead.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from drift_monitor.core.arrays import Codes, Mask, Vector

Values: TypeAlias = NDArray[Any] | pa.Array
"""One column of a run of rows. A NumPy array holds numbers or booleans, with NaN for null."""

_DTYPES = {
    pa.from_numpy_dtype(dtype).id: dtype
    for dtype in map(np.dtype, ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"])
}


def is_numeric(kind: pa.DataType) -> bool:
    return kind.id in _DTYPES


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def view(array: pa.Array) -> NDArray[Any]:
    """Return a numeric or boolean array's values. Those at null positions are arbitrary."""
    if pa.types.is_boolean(array.type):
        return _bits(array, 1)
    dtype = _DTYPES[array.type.id]
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def nulls(array: pa.Array) -> Mask:
    if array.null_count in (0, len(array)):
        return np.full(len(array), array.null_count > 0)
    return ~_bits(array, 0)


def _bits(array: pa.Array, buffer: int) -> Mask:
    skipped, start = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[buffer] or b"", np.uint8)[skipped:]
    return np.unpackbits(packed, count=start + len(array), bitorder="little")[start:].view(np.bool_)


def floats(array: pa.Array) -> Vector:
    """Return a numeric or boolean array as a new float64 array, with NaN for null."""
    values = view(array).astype(np.float64)
    if array.null_count:
        values[nulls(array)] = np.nan
    return values


def indices(array: pa.Array) -> Codes:
    """Return an array of positions, with -1 for null."""
    values = view(array).astype(np.int32, copy=False)
    return np.where(nulls(array), np.int32(-1), values) if array.null_count else values


def to_arrow(values: Values, missing: Mask | None = None) -> pa.Array:
    """Return a column as Arrow. In a NumPy array, NaN and the `missing` rows become null."""
    if not isinstance(values, np.ndarray):
        return values
    if values.dtype.kind == "f" and missing is None:
        missing = np.isnan(values)
    valid = None
    if missing is not None and missing.any():
        valid = pa.py_buffer(np.packbits(~missing, bitorder="little"))
    data = np.packbits(values, bitorder="little") if values.dtype.kind == "b" else values
    buffers = [valid, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def strings(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    valid = np.packbits(np.array([text is not None for text in texts], bool), bitorder="little")
    buffers = [pa.py_buffer(part) for part in (valid, offsets, b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def from_objects(objects: Sequence[Any] | NDArray[Any]) -> pa.Array:
    """Return Python objects as Arrow; as text, if they are of several types."""
    import pandas as pd

    try:
        array = pa.array(objects, from_pandas=True)
        # Arrow would turn the 5 of [date, 5] into a date, and cut a time that follows a date.
        if not pa.types.is_temporal(array.type) or not _mixed(objects, array):
            return whole(array)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        pass
    return strings([None if pd.isna(item) is True else str(item) for item in objects])


def _mixed(objects: Sequence[Any] | NDArray[Any], array: pa.Array) -> bool:
    return len({type(objects[row]) for row in np.flatnonzero(~nulls(array)).tolist()}) > 1


def whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return one array, in a layout that Arrow's compute functions accept."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if is_numeric(kind):
        return array
    if pa.types.is_dictionary(kind):
        return pa.DictionaryArray.from_arrays(array.indices, whole(array.dictionary), safe=False)
    if pa.types.is_string_view(kind):
        return array.cast(pa.large_string())
    if pa.types.is_binary_view(kind):
        return array.cast(pa.large_binary())
    if pa.types.is_run_end_encoded(kind):
        return whole(pc.run_end_decode(array))
    return array


def decoded(array: pa.Array) -> pa.Array:
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def factorize(array: pa.Array) -> tuple[pa.Array, Codes]:
    """Return a column's values without repeats, and each row's position in them (-1 for null).

    The values of a dictionary array may include some that no row has.
    """
    if pa.types.is_null(array.type):
        return strings([]), np.full(len(array), -1, np.int32)
    if pa.types.is_dictionary(array.type):
        if len(array.dictionary) > len(array):
            return factorize(array.dictionary_decode())
    elif pa.types.is_float16(array.type):
        return factorize(array.cast(pa.float32()))
    else:
        array = array.dictionary_encode()
    return array.dictionary, indices(array.indices)
