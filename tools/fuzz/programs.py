"""Writes random kernels.

Every variable keeps one dtype, the floating or the integer one, and a literal appears only beside
a variable. So plain Python on NumPy's scalars computes in the same dtypes as the kernel.
"""

import linecache
import random

from tools.fuzz.operands import INTEGER_DTYPES

FLOATS = ("x", "y", "u", "v")
INTEGERS = ("i", "j", "k")
FLAGS = ("p", "q")

_FLOAT_LITERALS = ("0.0", "-0.0", "1.0", "-1.0", "0.5", "2", "3.25", "-7", "1e-3", "1e30", "a")
_INTEGER_LITERALS = ("0", "1", "2", "3", "7", "64", "100", "n")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_EXACT = ("abs", "lw.sqrt", "lw.floor", "lw.ceil", "lw.trunc", "lw.round", "lw.sign")
_APPROXIMATE = ("exp", "log", "sin", "cos", "tan", "tanh", "asinh", "lgamma", "erf", "sigmoid")
# The sign of a NaN is not promised, so it must not reach a number.
_COPYSIGN = "def copysign(a, b):\n    return lw.copysign(a, b if b == b else lw.cast(1, F))\n"


class Writer:
    flags: tuple[str, ...] = FLAGS
    opening: tuple[str, ...] = ("u, v, k = x * 0.5, y - x, i ^ j", "p, q = x < y, i >= j")

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.counters = 0

    def kernel(self) -> str:
        """The source of `kernel(x, y, i, j, a, n)`: arrays, then a Python float and int."""
        helper = ["def helper(x, y, i, j, a, n):", *self.body(1, self.real, helpers=False)]
        main = ["def kernel(x, y, i, j, a, n):", *self.body(3, self.results, helpers=True)]
        return "\n".join([_COPYSIGN, *helper, "", *main, ""])

    def body(self, depth: int, returned, helpers: bool) -> list[str]:
        self.returned, self.helpers = returned, helpers
        return indent([*self.opening, *self.block(depth, False), f"return {returned(1)}"])

    def results(self, depth: int) -> str:
        return f"{self.real(depth)}, {self.whole(depth)}, {self.flag(depth)}, u + v, k"

    def block(self, depth: int, in_loop: bool) -> list[str]:
        count = self.rng.randint(1, 4)
        return [line for _ in range(count) for line in self.statement(depth, in_loop)]

    def statement(self, depth: int, in_loop: bool) -> list[str]:
        rng = self.rng
        kinds = ["assign"] * 4 + ["leave"] + ["branch", "branch", "count", "repeat"] * (depth > 0)
        kind = rng.choice(kinds)
        if kind == "assign":
            return [self.assignment()]
        if kind == "leave":
            ways = [f"return {self.returned(1)}", *["break", "continue"] * 2 * in_loop]
            return [f"if {self.condition()}:", f"    {rng.choice(ways)}"]
        inner = indent(self.block(depth - 1, in_loop or kind != "branch"))
        otherwise = ["else:", *indent(self.block(depth - 1, in_loop))] if rng.random() < 0.4 else []
        if kind == "branch":
            return [f"if {self.condition()}:", *inner, *otherwise]
        self.counters += 1
        t = f"t{self.counters}"
        if kind == "repeat":
            head = f"while {t} < {rng.randint(1, 5)} and {self.condition()}:"
            if rng.random() < 0.3:
                head, inner = "while True:", [f"    if {t} > 4 or {self.flag(1)}: break", *inner]
            return [f"{t} = 0", head, f"    {t} += 1", *inner, *otherwise]
        small = f"int({self.whole(1)} & 3)"
        bounds = rng.choice(
            ["3", "0", "1, 6, 2", "n & 3", small, f"4, {small}, -1", f"{small}, 9, 4"]
        )
        use = rng.choice([f"u = u + {t}", f"k = k + {t}", f"v = v * (1.5, -2.0, 0.25)[{t} % 3]"])
        return [f"for {t} in range({bounds}):", f"    {use}", *inner, *otherwise]

    def assignment(self) -> str:
        choose = self.rng.choice
        return choose(
            [
                lambda: f"{choose(FLOATS)} {choose(['=', '+=', '*=', '-='])} {self.real(2)}",
                lambda: f"{choose(FLOATS)} = {self.real(3)}",
                lambda: f"{choose(INTEGERS)} {choose(['=', '+=', '^='])} {self.whole(2)}",
                lambda: f"{choose(self.flags)} = {self.flag(2)}",
                lambda: "u, v, i, k = v, u, k, i",
            ]
        )()

    def condition(self) -> str:
        if self.rng.random() < 0.15:
            return self.rng.choice(["a > 0", "n % 2", "n > 2 and a < 1"])
        return self.flag(2)

    def _pair(self, operand, literals: tuple[str, ...], depth: int) -> list[str]:
        second = self.rng.choice(literals) if self.rng.random() < 0.4 else operand(depth - 1)
        return self.rng.sample([operand(depth - 1), second], 2)

    def real(self, depth: int) -> str:
        choose = self.rng.choice
        if depth <= 0 or self.rng.random() < 0.15:
            return choose(FLOATS)
        a, b = self._pair(self.real, _FLOAT_LITERALS, depth)
        x = self.real(depth - 1)
        forms = [
            *[lambda: f"({a} {choose('+-*/')} {b})"] * 5,
            lambda: f"({a} {choose(['//', '%'])} {b})",
            lambda: f"{choose(['min', 'max', 'lw.fmod', 'copysign'])}({a}, {b})",
            lambda: f"{choose(_EXACT)}({x})",
            lambda: f"lw.{choose(_APPROXIMATE)}({x})",
            lambda: f"(-{x})",
            lambda: f"({x} if {self.flag(depth - 1)} else {self.real(depth - 1)})",
            lambda: f"({x} {choose(['and', 'or'])} {self.real(depth - 1)})",
            lambda: f"lw.cast({self.whole(depth - 1)}, F)",
            lambda: f"lw.cast(lw.cast({x}, {choose(['float16', 'bfloat16', 'float32'])!r}), F)",
            lambda: f"helper({x}, v, k, j, a, n)" if self.helpers else x,
        ]
        return choose(forms)()

    def whole(self, depth: int) -> str:
        choose = self.rng.choice
        if depth <= 0 or self.rng.random() < 0.15:
            return choose(INTEGERS)
        a, b = self._pair(self.whole, _INTEGER_LITERALS, depth)
        i = self.whole(depth - 1)
        forms = [
            *[lambda: f"({a} {choose(['+', '-', '*', '//', '%', '&', '|', '^', '<<', '>>'])} {b})"]
            * 6,
            lambda: f"{choose(['min', 'max', 'lw.fmod'])}({a}, {b})",
            lambda: f"{choose(['-', '~', 'abs', 'lw.sign'])}({i})",
            lambda: f"({i} if {self.flag(depth - 1)} else {self.whole(depth - 1)})",
            lambda: f"lw.cast({self.real(depth - 1)}, I)",
            lambda: f"lw.cast({self.flag(depth - 1)}, I)",
        ]
        return choose(forms)()

    def flag(self, depth: int) -> str:
        choose = self.rng.choice
        if depth <= 0:
            return choose(self.flags)

        def compared(operand, literals: tuple[str, ...]) -> str:
            return f" {choose(_COMPARISONS)} ".join(self._pair(operand, literals, depth))

        def joined() -> str:
            operator = choose(["and", "or", "&", "|", "^", "=="])
            return f"({self.flag(depth - 1)} {operator} {self.flag(depth - 1)})"

        forms = [
            *[lambda: f"({compared(self.real, _FLOAT_LITERALS)})"] * 2,
            lambda: f"({compared(self.whole, (*_INTEGER_LITERALS, '-1', '1000', '2**64'))})",
            lambda: f"({self.real(depth - 1)} < {self.real(0)} <= {self.real(depth - 1)})",
            lambda: f"(not {self.flag(depth - 1)})",
            joined,
            joined,
        ]
        return choose(forms)()


class LogicWriter(Writer):
    """Spends its operations on truth values, and keeps more of them alive."""

    flags = (*FLAGS, "r", "s", "w")
    opening = (*Writer.opening, "r, s, w = x > 0, y < 1, (k & 1) == 0")

    def results(self, depth: int) -> str:
        flags = [self.flag(depth), self.flag(depth), self.flag(0)]
        return ", ".join([self.real(depth), self.whole(0), *flags])

    def assignment(self) -> str:
        if self.rng.random() < 0.6:
            return f"{self.rng.choice(self.flags)} = {self.flag(2)}"
        return super().assignment()

    def real(self, depth: int) -> str:
        if self.rng.random() < 0.8:
            return self.rng.choice(FLOATS)
        return super().real(min(depth, 1))


class ExpressionWriter(Writer):
    """Many short expressions and no statements: the patterns that compilers rewrite."""

    def body(self, depth: int, returned, helpers: bool) -> list[str]:
        self.helpers = False
        return indent([*self.opening, f"return {returned(depth)}"])

    def results(self, depth: int) -> str:
        writers = [self.real] * 2 + [self.whole] * 4 + [self.flag] * 6
        return ", ".join(write(self.rng.randint(2, depth)) for write in writers)

    def real(self, depth: int) -> str:
        if depth > 0 and self.rng.random() < 0.4:
            return self._bounded(self.real, _FLOAT_LITERALS, depth, ["-", "abs", "abs"])
        written = super().real(depth)
        is_costly = any(word in written for word in (*_APPROXIMATE, "//", "%", "fmod"))
        return self.real(depth) if is_costly else written

    def whole(self, depth: int) -> str:
        draw = self.rng.random()
        if depth <= 0 or draw > 0.45:
            return super().whole(depth)
        if draw < 0.3:
            return self._bounded(self.whole, _INTEGER_LITERALS, depth, ["-", "~", "abs"])
        return f"lw.cast(lw.cast({self.whole(depth - 1)}, {self.rng.choice(INTEGER_DTYPES)!r}), I)"

    def _bounded(self, operand, literals: tuple[str, ...], depth: int, unary: list[str]) -> str:
        """An operation from which a compiler draws conclusions about its result's range."""
        name = self.rng.choice([*unary, "min", "max"])
        operands = [operand(depth - 1)] if name in unary else self._pair(operand, literals, depth)
        return f"{name}({', '.join(operands)})"


def define(source: str, name: str, scope: dict):
    """The function `kernel` of some source, which can then be read as if it were in a file."""
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), scope)
    return scope["kernel"]


def indent(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
