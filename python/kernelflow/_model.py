"""An operator that keeps its state."""

import contextlib
import datetime as dt
import logging
import os
import re
import shlex
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from . import _frames, _results
from ._native import Batches, Runner, saved_options
from ._options import Command, commands, keyword_of
from ._progress import Progress, ProgressLine
from ._results import DataWarning, Picture
from ._values import from_numpy, key_text

log = logging.getLogger("kernelflow")

PICKLE_VERSION = 1
MAX_FILE_BYTES = 64 << 20
"""The most that is read of a file that a keyword names. The engine's own limits are lower."""


def _file_contents(flag: str, value: Any) -> bytes:
    """What an option's file holds, from its path, from the dates of holidays, or from a frame."""
    if isinstance(value, str | os.PathLike):
        with open(value, "rb") as file:
            contents = file.read(MAX_FILE_BYTES + 1)
        if len(contents) > MAX_FILE_BYTES:
            raise ValueError(
                f"invalid `{keyword_of(flag)}` {value}: it is longer than {MAX_FILE_BYTES} bytes"
            )
        return contents
    if flag != "holidays":
        return _frames.to_batches(value).to_parquet()
    try:
        days = [from_numpy(day) for day in value]
    except TypeError:
        raise ValueError(f"invalid `holidays` {value!r}: it needs a path or a list of dates") from None
    return "".join(f"{day:%Y-%m-%d}\n" if isinstance(day, dt.date) else f"{day}\n" for day in days).encode()


def key_texts(keys: Any) -> list[str]:
    """One key, a list of them, or None for all."""
    if keys is None:
        return []
    is_list = isinstance(keys, Iterable) and not isinstance(keys, str | tuple)
    texts = [key_text(key) for key in (keys if is_list else [keys])]
    if not texts:
        raise ValueError("`keys` is empty")
    return texts


class Model:
    """What the operators' classes have in common."""

    rejects: Any = None
    """The rows that the latest update or finish did not use, or the latest record that was not used."""
    library: str | None = None
    """Whose frames it gives: pandas, polars, pyarrow or numpy. That is the library of the latest input."""
    _key_dtype: Any = None
    _decimal_key: str | None = None
    """A key such as `7.0` from a job's folder, which a frame's floats would not continue."""

    def __init__(self, command: Command, options: Mapping[str, Any]) -> None:
        words, files = [], {}
        for name, value in options.items():
            option = command.option(name)
            if option.kind == "file" and value is not None:
                files[option.flag] = _file_contents(option.flag, value)
            else:
                words += option.words(value)
        self._start(command, words, files)

    def _start(self, command: Command, words: list[str], files: dict[str, bytes]) -> None:
        """`files` has the contents of each option that names a file, so that they travel with a pickle."""
        self._command, self._words, self._files = command, words, files
        arguments = [*command.name.split(), *words]
        if files:
            self._folder = Path(tempfile.mkdtemp(prefix="kernelflow-"))
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        for flag, contents in files.items():
            (self._folder / flag).write_bytes(contents)
            arguments.append(f"--{flag}={self._folder / flag}")
        with self._naming_keywords():
            self._runner = Runner(arguments)

    def _in_keywords(self, message: str) -> str:
        for flag in self._files:
            message = message.replace(str(self._folder / flag), f"--{flag}")
        message = re.sub(r"the frame, line (\d+)", lambda line: f"row {int(line[1]) - 1}", message)
        return self._command.in_keywords(message)

    @contextlib.contextmanager
    def _naming_keywords(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            error.args = (self._in_keywords(str(error)),)
            raise

    def _frame(self, batches: Batches) -> Any:
        return _frames.to_frame(batches, self.library or _frames.installed_library(), self._key_dtype)

    def _push(self, data: Any, future: Any, progress: Progress) -> None:
        batches = _frames.to_batches(data)
        self.library = _frames.library_of(data)
        with self._naming_keywords(), contextlib.closing(ProgressLine(progress, len(batches))) as line:
            if future is not None:
                self._runner.settle(batches)
                self._runner.push(self._future_batches(future), lambda rows: None)
            self._runner.push(batches, line)
        self._key_dtype = _frames.dtype_of(data, self._runner.key_column())
        if self._decimal_key and str(self._key_dtype).lower().startswith("float"):
            problem = (
                f"floats do not continue the job's keys, such as {self._decimal_key!r}; give them as text"
            )
            self._decimal_key = None
            _results.warn(DataWarning(problem))

    def _future_batches(self, future: Any) -> Batches:
        if not any(word.startswith("--known=") for word in self._words):
            raise ValueError("`future` needs `known`, which names its columns")
        return self._runner.without_values(_frames.to_batches(future))

    def _take_results(self, must_be_usable: bool = False) -> Batches:
        """Takes the rows so far, and tells the user all else."""
        rows, rejects, inferred, notes, failure = self._runner.take_results()
        self.rejects = self._frame(rejects)
        if inferred:
            log.info("%s", inferred)
        if failure and must_be_usable:
            raise ValueError(self._in_keywords(failure))
        for note in notes:
            _results.warn(DataWarning(self._in_keywords(note)))
        if len(rejects):
            first = f"the first is {rejects.cells('reason')[0]}: {rejects.cells('detail')[0]}"
            _results.warn_of_rejects(len(rejects), self._in_keywords(first), self.rejects)
        return rows

    def _result(self, batches: Batches) -> Any:
        frame = self._frame(batches)
        _results.attach(frame, self.plot, self.rejects)
        return frame

    def update(self, data: Any, *, future: Any = None, progress: Progress = None) -> Any:
        """Scores and learns the rows of a frame, and returns their results in a frame of the same kind.

        `future` has rows of the `known` columns that lie ahead. After Ctrl-C the rows that were read stay
        learned, and the next call returns their results too.
        """
        self._push(data, future, progress)
        return self._result(self._take_results())

    def update_one(self, record: Mapping[str, Any] | float) -> list[dict[str, Any]]:
        """Does the same for one record, which is a dict or a bare number, and returns a dict for each row."""
        if type(record) is not dict:
            record = dict(record) if hasattr(record, "keys") else {"value": record}  # type: ignore[arg-type]
        try:
            rows, rejected = self._runner.push_record(record)
        except ValueError as error:
            raise ValueError(self._in_keywords(str(error))) from None
        if rejected:
            self.rejects = [dict(zip(["reason", "detail", "text"], row, strict=True)) for row in rejected]
            _results.warn_of_rejects(len(rejected), self._in_keywords(rejected[0][1]), self.rejects)
        return rows

    def finish(self) -> Any:
        """Returns what only the end of the input gives: rows that were held back, and those of `emit="last"`.

        The keys stay, and more rows may follow.
        """
        with self._naming_keywords():
            self._runner.finish()
        return self._result(self._take_results())

    def ask(self, at: Any = None, *, keys: Any = None) -> Any:
        """Each key's answer as it stands, or its answers `at` some points. Nothing is learned.

        The points are a frame with the model's columns, or an array with a row for each.
        """
        with self._naming_keywords():
            if at is None:
                return self._result(self._runner.ask(key_texts(keys)))
            points = _frames.to_batches(at, self._runner.point_columns())
            return self._result(self._runner.ask_at(key_texts(keys), points))

    def keys(self) -> list[Any]:
        """The keys, in order of first appearance."""
        keys = self._runner.keys()
        return [] if keys is None else keys.cells("key")

    def drop(self, keys: Any) -> None:
        """Forgets one key, or each of a list. Any that is unknown is passed over."""
        # A tuple has the parts of one key, unless those are keys themselves.
        if isinstance(keys, tuple) and {*map(key_text, keys)} & {*map(key_text, self.keys())}:
            keys = list(keys)
        if not (isinstance(keys, list | set) and not keys):
            self._runner.drop_keys(set(key_texts(keys)))

    def plot(self, keys: Any = None) -> Picture:
        """A picture of the first six keys, or of those named. Any others show only their windows."""
        with self._naming_keywords():
            return Picture(self._runner.plot(key_texts(keys)))

    def save_state(self, folder: str | os.PathLike[str]) -> str:
        """Writes a new state folder, and returns the command of a job that resumes from it, less its inputs."""
        with self._naming_keywords():
            self._runner.write_state(folder)
        if any(isinstance(key, float) and key.is_integer() for key in self.keys()):
            advice = "make the column integers in the job's input, where 7.0 would be another key"
            _results.warn(DataWarning(f"keys such as 7.0 are saved as 7; {advice}"))
        name, options = saved_options(folder, None)
        words = [
            f"--{flag}={text}" if text else f"--{flag}" for flag in options for text in options[flag] or [""]
        ]
        rows = ["--rows"] * ("--rows" in self._words)
        return shlex.join(["kernelflow", name, *words, *rows, f"--state={os.fspath(folder)}"])

    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": PICKLE_VERSION,
            "command": self._command.name,
            "words": self._words,
            "files": self._files,
            "library": self.library,
            "state": self._runner.save(),
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if saved["version"] > PICKLE_VERSION:
            raise ValueError("a later version of kernelflow pickled this model")
        self._start(commands()[saved["command"]], saved["words"], saved["files"])
        self._runner.restore(saved["state"])
        self.library = saved["library"]

    def __repr__(self) -> str:
        return f"<kernelflow {' '.join([self._command.name, *self._words])}, with {len(self.keys())} keys>"

    def _repr_svg_(self) -> str | None:
        return self.plot().svg if self.keys() else None
