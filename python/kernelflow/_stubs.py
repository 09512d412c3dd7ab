"""Prints `_keywords.pyi`, which has the types of the keywords."""

from ._options import commands
from ._signatures import annotation, options_of

STUB_HEADER = """\
# Made by `python -m kernelflow._stubs`.
from collections.abc import Iterable, Mapping
from datetime import time, timedelta, tzinfo
from os import PathLike
from typing import Any, Literal, TypedDict
"""


def stubs() -> str:
    """A `TypedDict` of each command's keywords, on a base of those that all have."""
    fields = {}
    for name in sorted({name.split()[0] for name in commands()}):
        options = options_of(name).items()
        fields[name] = [f"    {keyword}: {annotation(option)} | None" for keyword, option in options]
    shared = [line for line in fields["forecast"] if all(line in own for own in fields.values())]
    lines = [STUB_HEADER, "class SharedOptions(TypedDict, total=False):", *shared]
    for name, own in fields.items():
        lines += ["", f"class {name.title()}Options(SharedOptions, total=False):"]
        lines += [line for line in own if line not in shared]
    return "\n".join(lines)


if __name__ == "__main__":
    print(stubs())
