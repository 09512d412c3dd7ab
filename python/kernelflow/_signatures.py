"""Signatures and docstrings, made from the options that the engine reports."""

import contextlib
import inspect
import json
import re
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from ._options import Option, commands

Documented = TypeVar("Documented", bound=Callable[..., Any])


def options_of(name: str) -> dict[str, Option]:
    """The options of a command, and of those below it."""
    options: dict[str, Option] = {}
    for command in commands().values():
        if command.name.split()[0] == name:
            options = options | {own: option for own, option in command.options.items() if own not in options}
    return options


def annotation(option: Option) -> str:
    if option.kind == "switch":
        return "bool"
    if option.kind == "file":
        return "str | PathLike[str] | Iterable[Any]"
    if option.choices:
        one = f"Literal[{', '.join(json.dumps(choice) for choice in option.choices)}]"
    elif option.kind != "text":
        one = "int" if option.kind == "integer" else "float"
    else:
        natural = {
            "SPAN": " | timedelta",
            "ZONE": " | tzinfo",
            "HH:MM": " | time",
            "=": " | Mapping[str, Any]",
        }
        one = "str | float" + "".join(types for form, types in natural.items() if form in option.form)
    is_single = option.kind != "text" or option.choices or re.search("SPAN|ZONE|FORMAT|YEAR|HH", option.form)
    takes_several = option.is_list or not is_single
    return one + " | Iterable[Any]" * takes_several + " | bool" * option.may_be_bare


def _default(option: Option) -> Any:
    if option.kind == "switch":
        return False
    if option.default is not None:
        with contextlib.suppress(ValueError):
            return json.loads(option.default)
    return option.default


def with_keywords(name: str) -> Callable[[Documented], Documented]:
    """Gives a function or a class the keywords of a command, in place of its `**options`."""

    def document(target: Any) -> Any:
        signature = inspect.signature(target)
        parameters = [own for own in signature.parameters.values() if own.kind is not own.VAR_KEYWORD]
        lines = []
        for keyword, option in options_of(name).items():
            kind = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(keyword, kind, default=_default(option)))
            lines += [
                f"{keyword} : {annotation(option)}",
                *textwrap.wrap(
                    commands()[name].in_keywords(option.help),
                    100,
                    initial_indent="    ",
                    subsequent_indent="    ",
                ),
            ]
        target.__signature__ = signature.replace(parameters=parameters)
        about = f"{commands()[name].about}.\n\n{inspect.getdoc(target)}"
        target.__doc__ = "\n".join([about, "", "Other Parameters", "----------------", *lines])
        return target

    return document
