"""What comes with a result: its picture, its rejected rows, and warnings."""

import os
import sys
import warnings
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any


class DataWarning(UserWarning):
    """Something in the data may be a mistake."""


class RejectedRowsWarning(DataWarning):
    """Some rows were not used. `rejects` has them."""

    rejects: Any = None


@dataclass(frozen=True, repr=False)
class Picture:
    """A plot, which a notebook shows."""

    svg: str

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.svg, encoding="utf-8")

    def _repr_svg_(self) -> str:
        return self.svg


@dataclass(frozen=True)
class _Companions:
    draw: Callable[[], Picture]
    rejects: Any


_companions: dict[int, _Companions] = {}
"""By the id of each result that is alive. A frame keeps its library's own type, which has no room for them."""


def attach(result: Any, draw: Callable[[], Picture], rejects: Any) -> None:
    _companions[id(result)] = _Companions(draw, rejects)
    weakref.finalize(result, _companions.pop, id(result), None)
    if hasattr(result, "_repr_html_") and hasattr(result, "__dict__"):
        table, frame = type(result)._repr_html_, weakref.ref(result)

        # The method may outlive a result that is never named. A frame's copy shares its columns.
        twin = result.clone() if hasattr(type(result), "clone") else result.copy(deep=False)

        def show() -> str:
            shown = twin if frame() is None else frame()
            picture = f'<div style="overflow-x: auto">{draw().svg}</div>' if twin.shape[1] else ""
            return picture + (table(shown) or "")

        result.__dict__["_repr_html_"] = show


def _companions_of(result: object) -> _Companions:
    if id(result) not in _companions:
        raise ValueError("this is not a frame that kernelflow returned, though it may be made from one")
    return _companions[id(result)]


def plot(result: object) -> Picture:
    """The picture of the first six keys of a result. For one of a class, it shows them as they are now."""
    return _companions_of(result).draw()


def rejects(result: object) -> Any:
    """The rows that were not used for a result: `row`, which counts from 0, `reason`, `detail` and `text`."""
    return _companions_of(result).rejects


def warn(warning: Warning) -> None:
    """Warns at the line that called this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(warning, stacklevel=level)


def warn_of_rejects(count: int, first: str, frame: Any) -> None:
    rows = "1 row was" if count == 1 else f"{count} rows were"
    warning = RejectedRowsWarning(f"{rows} rejected; {first}; see kernelflow.rejects or a model's rejects")
    warning.rejects = frame
    warn(warning)
