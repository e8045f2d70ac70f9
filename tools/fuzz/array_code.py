"""Trials of code for whole arrays, with methods, masks, aliases and changes in place.

The plain function is the oracle. A kernel may refuse such code, but may not give another value.
"""

import random

import numpy as np

import lanewise as lw
from tools.fuzz.programs import define, indent

_NAMES = ("u", "v", "w")
_SHAPE = (3, 5)


class ArrayWriter:
    """Writes `kernel(x, y, row, a, flag)`: two arrays, one that broadcasts, a float and a bool."""

    def __init__(self, rng: random.Random, is_torch: bool) -> None:
        self.rng = rng
        self.is_torch = is_torch
        self.copy = "clone()" if is_torch else "copy()"

    def kernel(self) -> str:
        helper = ["def shift(t, by):", "    t += by", "    return t"]
        opening = [f"u, v, w = x.{self.copy}, x - y, xp.zeros_like(y)", "m, n = x > y, y > 0"]
        body = [*opening, *self.block(2), *self.block(1), "return u, v, w, m"]
        return "\n".join([*helper, "def kernel(x, y, row, a, flag):", *indent(body), ""])

    def block(self, depth: int) -> list[str]:
        return [line for _ in range(self.rng.randint(1, 3)) for line in self.statement(depth)]

    def statement(self, depth: int) -> list[str]:
        choose = self.rng.choice
        if depth and self.rng.random() < 0.25:
            head = choose(["if flag:", "if a > 0:", "for _ in range(2):", "for t in (u, v):"])
            inner = self.block(depth - 1) + ["t *= 2"] * head.startswith("for t")
            has_else = head.startswith("if") and self.rng.random() < 0.5
            return [head, *indent(inner), *["else:", *indent(self.block(0))] * has_else]
        t, s, mask, sign = choose(_NAMES), choose(_NAMES), choose("mn"), choose("+-*")
        value = self.value(2)
        forms = [
            *[f"{t} = {value}", f"{t} {sign}= {value}", f"{t} {sign}= a", f"{t} += row"],
            *[f"{t} = {s}", f"{t} = xp.asarray({s})", f"{t} = {s}.{self.copy}", "u, v = v, u"],
            *[f"{t} = {s}[...]", f"{t}[:] = {value}", f"{t} = shift({s}, {self.value(1)})"],
            *[
                f"{t}[{mask}] = a",
                f"{t}[{mask}] {sign}= {s}[{mask}] * 2",
                f"{t}[{self.mask()}] = 1",
            ],
            *[f"{t}[~{mask}] = abs({s}[~{mask}]) - x[~{mask}]", f"{mask}[{self.mask()}] = False"],
            *[f"{mask} = {self.mask()}", f"{mask} {choose('&|^')}= {self.mask()}", "m = n"],
            f"if {mask}.any(): {t}[{mask}] = -{s}[{mask}]",
            f"held = [{s}, {t}]; held[0] {sign}= {self.value(1)}",
            f"held = dict(t={t}); held['t'] += 1; {s} = held['t']",
        ]
        if self.is_torch:
            forms += [f"{t}.{choose(['add', 'mul', 'sub', 'copy'])}_({value})", f"{t}.relu_()"]
            forms += [f"{t} = {s}.clamp_(-1, 2).neg_()", f"{t}.masked_fill_({self.mask()}, a)"]
            forms += [f"{t} = {s}.{choose(['double', 'contiguous', 'detach'])}()", f"{t}.zero_()"]
        else:
            forms += [f"{t} = xp.add({s}, {value}, out={choose(_NAMES)})", f"{t}.fill(a)"]
            forms += [f"xp.negative({s}, out={t}, where={mask})", f"{t}.clip(-1, 2, out={s})"]
            forms += [f"{t} = {s}.astype(float, copy={choose([True, False])})", f"{t} = {s}.real"]
        return [choose(forms)]

    def value(self, depth: int) -> str:
        """A new array of the full shape."""
        choose = self.rng.choice
        if depth <= 0:
            return choose([*_NAMES, *_NAMES, "x", "y"])
        p, q = (self.value(self.rng.randrange(depth)) for _ in range(2))
        single = f"{p}.float().type_as(x)" if self.is_torch else f"{p}.astype('f').astype(float)"
        return choose(
            [
                *[f"({p} {choose('+-*')} {choose([q, q, 'a', 'row', '2'])})"] * 3,
                *[f"xp.where({self.mask()}, {p}, {q})", f"({p} * {self.mask()})", single],
                *[f"{p}.clip(-2, 1)", f"{p}.round()", f"abs({p})", f"xp.full_like({p}, a)"],
                *[f"({p} * {q}.shape[0])", f"(+{p})"][: 2 - self.is_torch],
            ]
        )

    def mask(self) -> str:
        choose = self.rng.choice
        return choose(["m", "n", "(~m)", "(m & n)", *[f"({self.value(0)} > {choose('0ax')})"] * 3])


def arrays(seed: int) -> bool:
    """Whether the kernel took the code."""
    choices, rng = random.Random(seed), np.random.default_rng(seed)
    xp = __import__("torch") if seed % 2 else np
    source = ArrayWriter(choices, xp is not np).kernel()
    plain = define(source, f"<array code {seed}>", {"xp": xp})
    kernel = lw.kernel(plain)
    try:
        for a, flag in ((1.5, True), (-0.5, False), (-2.0, True)):
            given = [rng.integers(-12, 12, shape) / 4 for shape in (_SHAPE, _SHAPE, _SHAPE[1:])]
            ours, theirs = ([xp.asarray(x.copy()) for x in given] for _ in range(2))
            try:
                found = kernel(*ours, a, flag)
            except lw.KernelError:
                return False
            expected = plain(*theirs, a, flag)
            for x, y in zip((*found, *ours), (*expected, *given), strict=True):
                np.testing.assert_array_equal(np.asarray(x), np.asarray(y), strict=True)
    except Exception as error:
        error.add_note(f"with {xp.__name__}:\n{source}")
        raise
    return True
