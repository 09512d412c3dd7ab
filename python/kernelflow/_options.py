"""Keywords, which are the command's long options, and their values as the words of a command line."""

import datetime as dt
import difflib
import functools
import json
import keyword
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from . import _native
from ._values import from_numpy, span_of_frequency, span_text, zone_name


class UnknownKeywordError(TypeError, ValueError):
    """A bad setting, which Python's own functions would call a TypeError."""


def keyword_of(flag: str) -> str:
    """`emit_every` for `emit-every`. A word that Python reserves gains an underscore, as `with_` does."""
    name = flag.replace("-", "_")
    return f"{name}_" if keyword.iskeyword(name) else name


@dataclass(frozen=True)
class Option:
    flag: str
    help: str
    kind: str
    """One of switch, integer, number, file and text."""
    form: str
    """What the command's help calls its value, such as SPAN."""
    choices: list[str]
    is_list: bool
    may_be_bare: bool
    default: str | None

    def words(self, value: Any) -> list[str]:
        value = from_numpy(value)
        if value is None:
            return []
        if isinstance(value, bool) and self.may_be_bare:
            return [f"--{self.flag}"] * value
        if isinstance(value, bool) or self.kind == "switch":
            wanted = "True or False" if self.kind == "switch" else "a value"
            raise ValueError(f"invalid `{keyword_of(self.flag)}` {value!r}: it needs {wanted}")
        if self.form == "SETTINGS":
            rules = value if isinstance(value, list | tuple) else [value]
            if not all(isinstance(rule, str | Mapping) for rule in rules):
                raise ValueError(
                    f"invalid `{keyword_of(self.flag)}` {value!r}: it needs a dict for each rule"
                )
            texts = [rule if isinstance(rule, str) else shlex.join(_rule_words(rule)) for rule in rules]
        else:
            texts = _texts(value, is_interval="LOW:HIGH" in self.form)
        if "SPAN" in self.form:
            texts = [span_of_frequency(text) for text in texts]
        if not self.is_list:
            texts = [",".join(texts)]
        return [f"--{self.flag}={text}" for text in texts]


def _texts(value: Any, is_interval: bool) -> list[str]:
    """One text for each item of a list. A mapping gives `name=value`, and an interval is a pair."""
    value = from_numpy(value)
    if isinstance(value, Mapping):
        return [f"{name}={text}" for name, item in value.items() for text in _texts(item, is_interval)]
    if isinstance(value, dt.timedelta):
        return [span_text(value)]
    if isinstance(value, dt.tzinfo):
        return [zone_name(value)]
    if isinstance(value, os.PathLike):
        return [os.fspath(value)]
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [str(value)]
    items = list(value)
    if is_interval and len(items) in (2, 3) and not any(isinstance(item, str) for item in items):
        return [":".join("" if end is None or abs(end) == float("inf") else str(end) for end in items)]
    return [text for item in items for text in _texts(item, is_interval)]


def _rule_words(rule: Mapping[str, Any]) -> list[str]:
    words = []
    for name, value in rule.items():
        words += [f"{name.replace('_', '-')}={text}" for text in _texts(value, name in ("bounds", "limits"))]
    return words


@dataclass(frozen=True)
class Command:
    """An operator, by a name such as `density` or `backtest density`."""

    name: str
    about: str
    options: dict[str, Option]

    def option(self, name: str) -> Option:
        found = self.options.get(keyword_of(name))
        if found is None:
            near = difflib.get_close_matches(name, self.options, n=1)
            advice = f"; did you mean `{near[0]}`?" if near else ""
            raise UnknownKeywordError(f"{self.name} has no keyword `{name}`{advice}")
        return found

    def in_keywords(self, message: str) -> str:
        """A message of the command's, with keywords for its flags."""

        def respell(match: re.Match[str]) -> str:
            name = keyword_of(match["flag"])
            return f"`{name}`" if name in self.options or name == "at" else match[0]

        return re.sub(
            r"(')?--(?P<flag>[a-z][a-z-]*)(?: \[?<[^>]*>\]?|\[=<[^>]*>\])?(?(1)')", respell, message
        )


@functools.cache
def commands() -> dict[str, Command]:
    found = {}
    for name, command in json.loads(_native.describe_commands()).items():
        options = {keyword_of(option["flag"]): Option(**option) for option in command["options"]}
        found[name] = Command(name, command["about"], options)
    return found
