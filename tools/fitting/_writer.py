"""Turns a family's tables into the text of a typed module, laid out as ruff would."""

import inspect
import math
from typing import Any

from tools.fitting._formats import SINGLE, Format

INDENT = "    "
WIDTH = 100


def module_text(family: str, tables: dict[str, object]) -> str:
    """The source of `lanewise.maths.coefficients.<family>`."""
    writer = _Writer()
    definitions = [writer.definition(name, value) for name, value in tables.items()]
    head = [f'"""Written by `python -m tools.fitting {family}`: change that script, not this."""']
    if writer.records:
        head.append("from typing import NamedTuple")
    if writer.dtypes:
        head.append(f"from lanewise.ir.dtypes import {', '.join(sorted(writer.dtypes))}, DType")
    # A class is copied as its family wrote it, and in that order, since one may name another.
    # Those of shared modules, whose names begin with an underscore, come first.
    records = sorted(writer.records, key=lambda x: (x.__module__, inspect.getsourcelines(x)[1]))
    classes = [inspect.getsource(record).rstrip() for record in records]
    gap = "\n\n\n" if classes else "\n\n"
    return gap.join(["\n\n".join(head), *classes, "\n\n".join(definitions)]) + "\n"


class _Writer:
    """Writes values, and notes the classes and dtypes that they need."""

    def __init__(self) -> None:
        self.records: dict[type, None] = {}
        self.dtypes: set[str] = set()

    def definition(self, name: str, value: object) -> str:
        return self.line(f"{name}: {_type_text(value)} = ", value, "", None)

    def line(self, prefix: str, value: Any, indent: str, format: Format | None) -> str:
        if type(value) in (int, bool, float):
            _check_number(value, format)
            return indent + prefix + repr(value).replace("e+", "e")
        opening, items, closing = self.parts(value, format)
        if len(items) <= 3 and all(type(item) in (int, float) for _, item, _ in items):
            texts = [self.line(label, item, "", inner) for label, item, inner in items]
            comma = "," if opening == "(" and len(items) == 1 else ""
            short = f"{indent}{prefix}{opening}{', '.join(texts)}{comma}{closing}"
            if len(short) < WIDTH:
                return short
        lines = [self.line(label, item, indent + INDENT, inner) for label, item, inner in items]
        body = "".join(f"{line},\n" for line in lines)
        return f"{indent}{prefix}{opening}\n{body}{indent}{closing}"

    def parts(
        self, value: Any, format: Format | None
    ) -> tuple[str, list[tuple[str, Any, Format | None]], str]:
        """A container's brackets, and each item with its label and the format it must fit."""
        if isinstance(value, dict):
            self.dtypes.update(key.name.upper() for key in value if isinstance(key, Format))
            entries = [
                (f"{key.name.upper()}: ", item, key)
                if isinstance(key, Format)
                else (f"{int(key)}: ", item, format)
                for key, item in value.items()
            ]
            return "{", entries, "}"
        if hasattr(value, "_fields"):
            self.records[type(value)] = None
            fields = [(f"{name}=", item, format) for name, item in value._asdict().items()]
            return f"{type(value).__name__}(", fields, ")"
        if isinstance(value, tuple):
            return "(", [("", item, format) for item in value], ")"
        raise TypeError(f"a table cannot hold {value!r}: use floats, ints, tuples and dicts")


def _check_number(value: float, format: Format | None) -> None:
    if not math.isfinite(value):
        raise ValueError(f"a table cannot hold {value}")
    if format is SINGLE and isinstance(value, float) and SINGLE.round(value) != value:
        raise ValueError(f"{value!r} is in a float32 table but is not a float32: round it")


def _type_text(value: Any) -> str:
    if isinstance(value, dict):
        key, item = next(iter(value.items()))
        return f"dict[{'DType' if isinstance(key, Format) else 'int'}, {_type_text(item)}]"
    if type(value) is tuple:
        return f"tuple[{_type_text(value[0])}, ...]"
    return type(value).__name__
