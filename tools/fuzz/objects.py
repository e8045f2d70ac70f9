"""Trials of code for numbers that raises, handles errors, recurses and keeps lists and dicts.

The oracle is the plain function on each element. A kernel may refuse the code as a whole.
"""

import dataclasses
import math
import random

import numpy as np

import lanewise as lw
from tools.fuzz.programs import define, indent

_NAMES = ("u", "v", "x")
_ERRORS = ("ValueError", "KeyError", "ZeroDivisionError")
_HANDLED = (*_ERRORS, "LookupError", "(ValueError, ArithmeticError)", "Exception")
_HELPERS = """
def odd(t):
    return -odd(-t) if t < 0 else t * t + 1
def power(t, n):
    return 1.0 if n == 0 else t * power(t, n - 1)
def halved(t):
    if t > 8:
        raise KeyError(t)
    return t if t <= 2 else halved(t / 2) + 1
def positive(t):
    if t > 0:
        return t
def push(values, t):
    values.append(t)
"""


@dataclasses.dataclass
class Point:
    a: float
    b: float


class ObjectWriter:
    """Writes `kernel(x, y, a)`, of two elements and a Python float."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng

    def kernel(self) -> str:
        opening = ["u, v = x + y, x - a", "row, named, p = [x, y], {'k': u}, Point(v, y)"]
        body = [*opening, "same = row"]
        for _ in range(self.rng.randint(2, 4)):
            body += self.statement(2, False) + self.growth()
        return "\n".join([_HELPERS, "def kernel(x, y, a):", *indent([*body, self.ending()]), ""])

    def ending(self) -> str:
        return "return u, v, sum(row) + row[0], sum(named.values()), p.a - p.b"

    def growth(self) -> list[str]:
        """A list or a dict may change its length only where every element does."""
        value = self.value(1)
        forms = [f"row.append({value})", f"push(same, {value})", f"row += [{value}, u]"]
        forms += [f"named['{self.rng.choice('ijk')}'] = {value}", "row = [2 * t for t in row]"]
        forms += ["for _ in range(2): row.append(row[-1] + row[-2])", "row.insert(0, row.pop())"]
        return [self.rng.choice(forms)] * (self.rng.random() < 0.6)

    def block(self, depth: int, in_loop: bool) -> list[str]:
        count = self.rng.randint(1, 2)
        return indent([line for _ in range(count) for line in self.statement(depth, in_loop)])

    def statement(self, depth: int, in_loop: bool) -> list[str]:
        choose = self.rng.choice
        kind = choose(["plain"] * 2 + ["if", "try", "try", "for"] * (depth > 0))
        if kind == "plain":
            target = choose([*_NAMES, *_NAMES, "row[0]", "same[-1]", "named['k']", "p.a"])
            leave = choose([self.ending(), *["break", "continue"] * in_loop])
            return [
                choose(
                    [
                        *[f"{target} {choose(['=', '+=', '-='])} {self.value(2)}"] * 6,
                        *[f"if {self.condition()}: raise {choose(_ERRORS)}(x)"] * 2,
                        f"assert {self.condition()} or y < 2",
                        f"if {self.condition()}: {leave}",
                    ]
                )
            ]
        inner = self.block(depth - 1, in_loop or kind == "for")

        def clause(head: str, chance: float) -> list[str]:
            return [head, *self.block(depth - 1, in_loop)] * (self.rng.random() < chance)

        if kind == "if":
            return [f"if {self.condition()}:", *inner, *clause("else:", 0.5)]
        if kind == "for":
            return [f"for _ in range({choose(['2', '2', 'int(y) % 3'])}):", *inner]
        # Outside a `try` that handles it, this gives inf or NaN where Python raises.
        fault, error = choose(
            [
                ("1 / (y - 1)", "ZeroDivisionError"),
                ("math.sqrt(y)", "ValueError"),
                ("u", "KeyError"),
            ]
        )
        lines = ["try:", *inner, f"    {choose(_NAMES)} += {fault}"]
        lines += clause(f"except {choose(_HANDLED)}:", 0.6) + clause(f"except {error}:", 1)
        return lines + clause("else:", 0.3) + ["finally:", "    v += 1"] * (self.rng.random() < 0.1)

    def value(self, depth: int) -> str:
        choose = self.rng.choice
        if depth <= 0:
            return choose([*_NAMES, *_NAMES, "y", "row[1]", "same[0]", "named['k']", "p.a"])
        s, t = (self.value(self.rng.randrange(depth)) for _ in range(2))
        return choose(
            [
                *[f"({s} {choose('+-*')} {choose([t, t, 'a', '0.5'])})"] * 5,
                *[f"({s} if {self.condition()} else {t})", f"odd({s})", f"power({s}, 2)"],
                *[f"(positive({s}) or {t})", "(positive(y + 2.5) + 1)", "row[int(y) % 2]"],
                f"(halved({s}) if {s} < 9 else {t})",
            ]
        )

    def condition(self) -> str:
        choose = self.rng.choice
        return choose(["a > 0", *[f"{self.value(0)} {choose('<>')} {choose('012y')}"] * 4])


def objects(seed: int) -> bool:
    """Whether the kernel took the code."""
    source = ObjectWriter(random.Random(seed)).kernel()
    plain = define(source, f"<objects {seed}>", {"math": math, "Point": Point})
    x, y = np.random.default_rng(seed).integers(-6, 7, (2, 48)) / 2
    try:
        kernels = lw.kernel(plain, errors="nan"), lw.kernel(plain)
        for a in (1.5, -0.5):
            _compare(plain, *kernels, x, y, a)
    except lw.KernelError:
        return False
    except Exception as error:
        error.add_note(source)
        raise
    return True


def _outcome(function, *args):
    try:
        return function(*args)
    except (ValueError, LookupError, ArithmeticError, AssertionError, TypeError) as error:
        return error


def _compare(plain, quiet: lw.Kernel, raising: lw.Kernel, x, y, a: float) -> None:
    outcomes = [_outcome(plain, *pair, a) for pair in zip(x.tolist(), y.tolist(), strict=True)]
    errors = [each for each in outcomes if isinstance(each, Exception)]
    passes = np.array([not isinstance(each, Exception) for each in outcomes])
    expected = np.transpose([t if type(t) is tuple else (math.nan,) * 5 for t in outcomes])
    found = _outcome(quiet, x, y, a)
    # An error that the Python numbers alone decide is raised, whatever `errors` is.
    if passes.any() or not isinstance(found, Exception):
        np.testing.assert_array_equal(found, expected)
    if passes.any():
        np.testing.assert_array_equal(raising(x[passes], y[passes], a), expected[:, passes])
    if errors:
        raised = _outcome(raising, x, y, a)
        # Where all elements raise, the numbers' own error may come before the first element's.
        kind = type(errors[0]) if passes.any() else Exception
        assert isinstance(raised, kind), f"{raised!r} in place of {errors[0]!r}"
