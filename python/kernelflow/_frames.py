"""The frames of pandas, Polars, pyarrow and NumPy as Arrow's batches, and back.

A library is imported only when one of its objects comes or is asked for.
"""

import contextlib
import importlib.util
import math
from collections.abc import Mapping
from typing import Any

from ._native import Batches
from ._values import plain_value

LIBRARIES = ["pandas", "polars", "pyarrow", "numpy"]
TIME_UNITS = ["D", "s", "ms", "us", "ns"]
TIME_INDEX_TYPES = ["date", "datetime", "datetime64", "period", "timedelta", "timedelta64"]


def library_of(data: object) -> str:
    """The library whose frames answer `data`."""
    for kind in type(data).__mro__:
        name = kind.__module__.partition(".")[0]
        if name in LIBRARIES:
            return name
    return "pyarrow" if hasattr(data, "__arrow_c_stream__") else "numpy"


def installed_library() -> str:
    if importlib.util.find_spec("pandas") and importlib.util.find_spec("pyarrow"):
        return "pandas"
    return next((name for name in LIBRARIES[1:] if importlib.util.find_spec(name)), "numpy")


def to_batches(data: Any, names: list[str] | None = None) -> Batches:
    """`names` are for the columns of an array that has none."""
    library = library_of(data)
    if library == "numpy":
        return _from_numpy(data, names)
    if library == "pandas":
        data = _from_pandas(data, names)
    elif library == "polars":
        data = _from_polars(data)
    elif type(data).__module__.startswith("pyarrow") and not hasattr(data, "schema"):
        import pyarrow as pa

        data = pa.table({(names or ["value"])[0]: data})
    return Batches.from_stream(data)


def to_frame(batches: Batches, library: str, key_dtype: Any = None) -> Any:
    """`key_dtype` is the library's own type for the keys, which may say more than Arrow's does."""
    if library == "numpy":
        return _to_numpy(batches)
    if library == "polars":
        import polars as pl

        frame = pl.DataFrame(batches)
        if isinstance(key_dtype, pl.Enum) and "key" in frame.columns:
            with contextlib.suppress(pl.exceptions.InvalidOperationError):
                return frame.with_columns(pl.col("key").cast(pl.String).cast(key_dtype))
        return frame
    import pyarrow as pa

    table = pa.table(batches)
    return table if library == "pyarrow" else _to_pandas(table, key_dtype)


def dtype_of(data: Any, column: str | None) -> Any:
    """The type that pandas or Polars gives a column, or None."""
    library = library_of(data)
    if library == "pandas" and data.ndim == 2:
        return next((dtype for name, dtype in data.dtypes.items() if str(name) == column), None)
    if library == "polars" and hasattr(data, "collect_schema"):
        return data.collect_schema().get(column)
    return None


def _from_pandas(data: Any, names: list[str] | None) -> Any:
    import pandas as pd

    try:
        import pyarrow as pa
    except ImportError as error:
        raise ImportError("pandas needs pyarrow to hand over its frames: pip install pyarrow") from error

    if not isinstance(data, pd.DataFrame):
        series = pd.Series(data)
        data = series.to_frame((names or ["value"])[0] if series.name is None else series.name)
    columns = list(data.items())
    for level in reversed(range(data.index.nlevels)):
        index = data.index.get_level_values(level)
        is_time = index.inferred_type in TIME_INDEX_TYPES
        name = "time" if index.name is None and is_time else index.name
        if name is not None and name not in data.columns:
            columns.insert(0, (name, index.to_series()))
    arrays = []
    for _, column in columns:
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.to_timestamp()
        elif isinstance(getattr(column.dtype, "categories", None), pd.IntervalIndex):
            column = column.cat.rename_categories(str)
        try:
            arrays.append(pa.array(column))
        except (pa.ArrowException, TypeError, OverflowError):
            # Cells of mixed types are read as those of a file are.
            arrays.append(pa.array(_as_texts(column), pa.large_string()))
    return pa.Table.from_arrays(arrays, [str(name) for name, _ in columns])


def _to_pandas(table: Any, key_dtype: Any) -> Any:
    frame = table.to_pandas()
    if key_dtype is None or "key" not in frame or frame["key"].dtype is key_dtype:
        return frame
    keys = frame["key"]
    if not hasattr(key_dtype, "categories"):
        with contextlib.suppress(TypeError, ValueError):
            # A cast must not make up keys, as one of any text to bool would.
            if key_dtype.kind in "OU" or key_dtype.kind == keys.dtype.kind:
                frame["key"] = keys.astype(key_dtype)
    elif hasattr(keys, "cat") and keys.cat.categories.isin(key_dtype.categories).all():
        frame["key"] = keys.cat.set_categories(key_dtype.categories, ordered=key_dtype.ordered)
    return frame


def _from_polars(data: Any) -> Any:
    import polars as pl

    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.Series):
        data = data.to_frame(data.name or "value")
    # Arrow has no types for these.
    foreign = [name for name, dtype in data.schema.items() if str(dtype) in ("Null", "Int128", "UInt128")]
    unreadable = [
        name
        for name, dtype in data.schema.items()
        if dtype == pl.Object or (dtype.is_nested() and "Null" in str(dtype))
    ]
    return data.drop(unreadable).cast(dict.fromkeys(foreign, pl.String))


def _as_texts(cells: Any) -> list[str | None]:
    plain = (plain_value(cell) for cell in cells)
    return [
        None if cell is None or (isinstance(cell, float) and math.isnan(cell)) else str(cell)
        for cell in plain
    ]


def _from_numpy(data: Any, names: list[str] | None) -> Batches:
    import numpy as np

    if isinstance(data, Mapping):
        columns = {name: np.asanyarray(cells) for name, cells in data.items()}
    elif (array := np.asanyarray(data)).dtype.names and array.ndim == 1:
        columns = {name: array[name] for name in array.dtype.names}
    elif array.ndim in (1, 2) and not (array.size and isinstance(array.flat[0], Mapping)):
        parts = [array] if array.ndim == 1 else list(array.T)
        if names is not None and len(names) != len(parts):
            raise ValueError(f"a point has the {len(names)} columns {', '.join(names)}, not {len(parts)}")
        plain_names = ["value"] if array.ndim == 1 else [f"x{index}" for index in range(len(parts))]
        columns = dict(zip(names or plain_names, parts, strict=True))
    else:
        raise TypeError(
            f"expected a data frame, an array or a dict of columns, not this {type(data).__name__}"
        )
    plain = []
    for name, cells in columns.items():
        if cells.ndim != 1:
            raise ValueError(f"the column {name!r} has {cells.ndim} dimensions")
        plain.append((str(name), *_plain_cells(cells)))
    return Batches.from_arrays(plain)


def _plain_cells(cells: Any) -> tuple[str, bytes | list[str | None]]:
    import numpy as np

    kind, size = cells.dtype.kind, cells.dtype.itemsize
    if np.ma.is_masked(cells) or kind not in "bfiuM" or (kind == "u" and size == 8):
        return "O", _as_texts(cells.tolist())
    if kind == "M":
        unit = np.datetime_data(cells.dtype)[0]
        dtype = f"M8[{unit if unit in TIME_UNITS else 's'}]"
    else:
        dtype = {"b": "?", "f": "f4" if size <= 4 else "f8"}.get(kind, "i8")
    return dtype, np.asarray(cells, dtype).tobytes()


def _to_numpy(batches: Batches) -> Any:
    import numpy as np

    columns = batches.to_arrays()
    frame = np.empty(len(batches), [(name, dtype) for name, dtype, _ in columns])
    for name, dtype, cells in columns:
        frame[name] = np.frombuffer(cells, dtype) if isinstance(cells, bytes) else cells
    return frame
