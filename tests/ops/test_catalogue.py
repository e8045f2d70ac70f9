"""The records hold together, and each other spelling means what it does in its own library."""

import cmath
import importlib
import math
import sys
from collections import Counter

import numpy as np
import pytest

import lanewise as lw
from lanewise.ops.catalogue import EVERY_OP, Catalogue, spellings

X, Y = 0.375, 0.625


@pytest.mark.parametrize("op", EVERY_OP.values(), ids=EVERY_OP)
def test_each_body_exists(op):
    for path in op.bodies.values():
        module, name = path.split(".")
        assert callable(getattr(importlib.import_module(f"lanewise.maths.{module}"), name))


def test_no_name_or_spelling_is_claimed_twice():
    for names in (list(EVERY_OP), [(module, name) for module, name, _ in spellings()]):
        assert [name for name, count in Counter(names).items() if count > 1] == []


@pytest.mark.parametrize("module", sorted({module for module, _, _ in spellings()}))
def test_each_spelling_is_recognised(module):
    library = pytest.importorskip(module)
    names = [name for home, name, _ in spellings() if home == module and hasattr(library, name)]
    assert [name for name in names if not Catalogue().resolve(getattr(library, name))] == []


def arguments_for(name, meaning):
    if "polygamma" in name:
        return 2, X
    if name.startswith("eval_"):
        return 5, X
    if "_polynomial_" in name or name in ("multigammaln", "mvlgamma"):
        return 1 + Y, 3
    if name == "zeta":
        return 1 + X, Y
    if name == "xlog1py":
        return X, Y
    if name in ("real", "imag", "conj"):
        return (complex(X, Y),)
    if name == "astype":
        return X, np.float32
    if "bitwise" in name:
        return (6,) if "not" in name else (6, 2)
    if "acosh" in name or "arccosh" in name:
        return (1 + X,)
    if name == "where":
        return True, X, Y
    if name in ("clip", "clamp", "lerp", "addcmul", "addcdiv", "fma", "betainc", "betaincinv"):
        return X, 0.5, Y
    if getattr(meaning, "name", None) in lw.__all__:
        parameters = getattr(lw, meaning.name).__signature__.parameters.values()
        return (X, Y)[: sum(x.default is x.empty for x in parameters)]
    return (X, Y) if name in ("pow", "fmod", "hypot", "rect", "max", "min", "full_like") else (X,)


# These families' spellings have arguments of their own, and tests of their own beside this one.
_APART = ("idioms", "activations", "rectifiers", "representation", "general", "counting", "losses")
_APART += ("tables", "bits", "stacks", "splines", "continuous", "row_spellings", "reshaping")
TESTED_APART = {(module, name) for module, name, _ in spellings(_APART)}

SPELLINGS = [
    pytest.param(module, name, meaning, id=f"{module}.{name}")
    for module, name, meaning in spellings()
    if module != "cupy" and not module.startswith("jax") and name not in ("finfo", "iinfo", "dtype")
    if (module, name) not in TESTED_APART
]


@pytest.mark.parametrize(("module", "name", "meaning"), SPELLINGS)
def test_a_spelling_agrees_with_its_library(module, name, meaning):
    if (module, name) == ("math", "fma") and sys.version_info < (3, 13):
        pytest.skip("math.fma is new in Python 3.13")
    function = getattr(pytest.importorskip(module), name)
    args = (X, Y) if (module, name) == ("torch", "polar") else arguments_for(name, meaning)
    if module.startswith("torch"):
        torch = sys.modules["torch"]
        theirs = [torch.tensor(np.array(x)) for x in args]
        expected = function(*([2, theirs[1]] if "polygamma" in name else theirs))
    else:
        expected = function(*(np.array(x) if name == "astype" and x is X else x for x in args))
    if "polygamma" in name:
        actual = lw.kernel(lambda x: function(2, x))(X)
    else:
        actual = lw.kernel(lambda *args: function(*args))(*args)
    np.testing.assert_allclose(
        np.array(actual, complex),
        np.array(getattr(expected, "tolist", lambda: expected)(), complex),
        1e-7,
    )


REALS, SMALL = np.array([-np.inf, -2.5, -0.0, 0.0, 3.0, np.nan]), np.int8([-128, -1, 0, 100])


@pytest.mark.parametrize(
    ("spelling", "x"),
    [
        ("torch.angle", REALS),
        ("numpy.angle", REALS),
        ("numpy.sign", REALS),
        *((f"numpy.{name}", SMALL) for name in ("fabs", "radians", "degrees", "angle")),
    ],
)
def test_spellings_that_differ_between_libraries_keep_their_own_edges(spelling, x):
    module, name = spelling.split(".")
    library = pytest.importorskip(module)
    function, x = getattr(library, name), library.asarray(x)
    actual, expected = np.asarray(lw.kernel(lambda x: function(x))(x)), np.asarray(function(x))
    np.testing.assert_allclose(actual, expected, 2e-3, strict=True)


def test_pythons_maths_takes_a_small_integer_in_full_precision():
    def function(n):
        return cmath.exp(n), cmath.phase(n), cmath.rect(math.inf, n - n), math.hypot(0.1, n)

    expected = [function(n) for n in SMALL.tolist()]
    np.testing.assert_allclose(np.transpose(lw.kernel(function)(SMALL)), expected, 1e-15)
    with pytest.raises(OverflowError):
        lw.kernel(lambda x, n: x + np.int8(n))(SMALL, 300)
