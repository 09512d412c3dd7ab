"""Python's values as the engine takes them. The compiled module calls some of these by name."""

import datetime as dt
import numbers
import re
import unicodedata
from typing import Any
from zoneinfo import ZoneInfo

UNITS = [
    ("d", 86_400_000_000),
    ("h", 3_600_000_000),
    ("m", 60_000_000),
    ("s", 1_000_000),
    ("ms", 1000),
    ("us", 1),
]
FREQUENCIES = {
    "s": (1, "s"),
    "min": (1, "m"),
    "h": (1, "h"),
    "D": (1, "d"),
    "MS": (1, "mo"),
    "QS": (3, "mo"),
    "YS": (12, "mo"),
}


def from_numpy(value: Any) -> Any:
    """A NumPy scalar as Python's own, and anything else as it is."""
    if type(value).__module__ != "numpy" or getattr(value, "shape", None) != ():
        return value
    if value.dtype.kind in "mM":
        return value.astype(f"{value.dtype.kind}8[us]").item()
    # The shortest digits keep a float32's 0.1 at 0.1, as a frame does.
    return float(str(value)) if value.dtype.kind == "f" else value.item()


def plain_value(value: Any) -> float | int | str | dt.datetime | None:
    """A cell of a record as one of the types that the engine reads."""
    value = from_numpy(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, bool):
        return value
    if isinstance(value, dt.datetime):
        return dt.datetime.combine(value.date(), value.timetz())
    if isinstance(value, dt.date):
        return dt.datetime.combine(value, dt.time())
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if isinstance(value, numbers.Integral):
        # A float would merge long keys, such as hashes.
        return int(value) if -(2**63) <= int(value) < 2**63 else str(value)
    return float(value) if isinstance(value, numbers.Real) else str(value)


def span_text(length: dt.timedelta) -> str:
    """A length of time in the largest unit that divides it, such as `90m`."""
    micros = length // dt.timedelta(microseconds=1)
    return next(f"{micros // size}{unit}" for unit, size in UNITS if micros % size == 0)


def span_of_frequency(text: str) -> str:
    """A frequency as pandas spells it, such as `D` or `15min`, as a span. Any other text stays as it is."""
    found = re.fullmatch(r"(\d*)([A-Za-z]+)", text)
    if found is None or found[2] not in FREQUENCIES:
        return text
    size, unit = FREQUENCIES[found[2]]
    return f"{int(found[1] or 1) * size}{unit}"


def zone_name(zone: dt.tzinfo) -> str:
    """A zone's name in the tz database, or else its offset. Only the instants count if it has neither."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    offset = zone.utcoffset(None)
    if name or not offset:
        return str(name or "UTC")
    hours, minutes = divmod(abs(offset) // dt.timedelta(minutes=1), 60)
    return f"{'-' if offset.days < 0 else '+'}{hours:02}:{minutes:02}"


def zone_of(name: str) -> dt.tzinfo | None:
    if name == "UTC":
        return dt.timezone.utc
    return dt.datetime.strptime(name, "%z").tzinfo if name.startswith(("+", "-")) else ZoneInfo(name)


def key_text(key: Any) -> str:
    """A key as the engine spells it. A tuple has the parts of a key of several columns."""
    if isinstance(key, tuple):
        return "/".join(key_text(part).replace("\\", "\\\\").replace("/", "\\/") for part in key)
    key = from_numpy(key)
    if isinstance(key, float) and key.is_integer() and abs(key) < 1e15:
        key = int(key)
    return str(key).lower() if isinstance(key, bool) else unicodedata.normalize("NFC", str(key).strip(" "))
