"""Loops that are rewritten for speed give what Python gives."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.codegen.lanes import diverges
from lanewise.ir import program
from lanewise.ir.loops import carry_products
from lanewise.ir.node import postorder
from tests.support.gpu_launch import variant_of


def digit_sum(n):
    total = 0
    while n > 0:
        total, n = total + n % 10, n // 10
    return total + n // 3


def not_ended(n):
    """The condition holds where n is negative."""
    total = 0
    while not n >= 0:
        total, n = total + n % 7, n // 4 + 1
    return total


def negative_at_first(n):
    """The condition says nothing of the first iteration."""
    total = 0
    while True:
        total, n = total + n // 3, abs(n) >> 2
        if n <= 0:
            return total


def either_sign(n):
    total = count = 0
    while n > 0 or count < 3:
        total, n, count = total + n % 5, n // 6, count + 1
    return total


def squares(n):
    x, y, count = n % 5, n % 3, 0
    while x * x + x * y < 900 and count < 9:
        x, y, count = x * x % 41 - 2, x * y % 7 + 1, count + 1
    return x + y + count


def swapped_squares(n):
    x, y, total = n % 5, n % 11, 0
    while x * x < 50 + n % 2:
        total += x * x - y * y
        x, y = y, x + 1
    return total


def breaks_early(n):
    last = 0
    for step in range(20):
        if n % 7 == 0:
            break
        inner = n
        while inner * inner > 30:
            inner = inner * inner % 23
        n, last = n + 3, inner + step
    return n * 100 + last


LOOPS = (digit_sum, not_ended, negative_at_first, either_sign, squares, swapped_squares)


@pytest.mark.parametrize("function", [*LOOPS, breaks_early])
def test_against_python(library, function):
    values = range(-500, 500)
    found = lw.kernel(function)(library.array(values, "int64"))
    assert library.numpy(found).tolist() == list(map(function, values))


def program_of(function):
    return variant_of(function, [np.ones(1, np.int64)]).program()


@pytest.mark.parametrize("function", [squares, swapped_squares, breaks_early])
def test_products_are_carried_from_the_condition_to_the_next_iteration(monkeypatch, function):
    def products(roots):
        return sum(x.op == "mul" and bool(x.free) for x in postorder(roots))

    roots = program_of(function).results
    assert products(carry_products(roots)) < products(roots)
    # Only GPU code has this pass, so here it stands in for another.
    monkeypatch.setattr(program, "use_signs", carry_products)
    assert lw.kernel(function)(np.arange(-500, 500)).tolist() == [*map(function, range(-500, 500))]


def test_only_a_loop_whose_length_varies_by_element_diverges():
    def counted(n):
        for _ in range(100):
            n = n * n + 1
        return n

    assert diverges(program_of(digit_sum)) and not diverges(program_of(counted))
