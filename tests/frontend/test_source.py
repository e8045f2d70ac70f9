"""A kernel is the function that Python would run, wherever its source is or is not."""

import importlib
import itertools
import math
import runpy
import subprocess
import sys

import numpy as np
import pytest

import lanewise as lw
from tools.fuzz.programs import define

X = np.array([-2.0, 0.5, 3.0])


def without_source(text):
    scope = {"lw": lw, "math": math, "np": np}
    exec(text, scope)
    return lw.kernel(scope["f"])


def test_without_source_all_but_per_element_control_flow_works():
    kernel = without_source(
        "TABLE = (1.0, 2.0, 4.0)\n"
        "def helper(x, by=2): return by * np.floor(x)\n"
        "def f(x, n, *, mode='a'):\n"
        "    import math as m\n"
        "    if n < 0: raise ValueError('negative')\n"
        "    for i in range(2): x = max(x, -1.0) + TABLE[i]\n"
        "    if n > 1 and mode == 'a': x = m.fabs(helper(x))\n"
        "    return lw.where(x > 4, x, 0) + TABLE[n] + float(lw.cast(x, np.int32))\n"
    )
    assert kernel(X, 0).tolist() == [3, 4, 13]
    assert kernel(X, 2).tolist() == [8, 16, 28]
    with pytest.raises(ValueError, match="negative"):
        kernel(X, -1)


def test_without_source_comparisons_and_literal_tables_mean_the_same():
    kernel = without_source(
        "def f(x, g=math.sin):\n"
        "    assert x.dtype == np.float64 and g is math.sin\n"
        "    return (1.5, 2.5, 3.5, 4.5)[int(x)]\n"
    )
    assert kernel(X).tolist() == [3.5, 1.5, 4.5]


@pytest.mark.parametrize(
    "body",
    [
        "try: return np.sort(x)\n  except Exception: return 0",
        "return (x > 0) is True",
        "c = x > 0; return True is c",
    ],
)
def test_without_source_what_would_change_meaning_is_refused(body):
    with pytest.raises(lw.KernelError):
        without_source(f"def f(x):\n  {body}")(X)


def test_without_source_a_branch_on_an_element_points_to_where():
    with pytest.raises(lw.KernelError, match=r"(?s)lw\.where.*line 2"):
        without_source("def f(x):\n    return x if x > 0 else 0")(X)


def test_lambdas_on_one_line_are_told_apart():
    up, down = (lambda x: x if x > 0 else 1), (lambda x: x if x < 0 else 1)
    assert lw.kernel(up)(X).tolist() == [1, 0.5, 3]
    assert lw.kernel(down)(X).tolist() == [-2, 1, 1]


ORIGINAL = """
def helper(x):
    return x + 1 if x > 0 else x

def straight(x):
    return x * 2

def kernel(x):
    return x * 3 if x > 0 else x
"""


@pytest.fixture
def edited(tmp_path, monkeypatch):
    """A module, and a function that edits its file."""
    path = tmp_path / "edited_module.py"
    path.write_text(ORIGINAL)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield importlib.import_module("edited_module"), path.write_text
    del sys.modules["edited_module"]


def test_an_edit_after_decorating_changes_nothing_until_a_reload(edited):
    module, write = edited
    kernel = lw.kernel(module.kernel)
    write(ORIGINAL.replace("3", "30"))
    assert kernel(X).tolist() == [-2, 1.5, 9]
    assert lw.kernel(importlib.reload(module).kernel)(X).tolist() == [-2, 15, 90]


@pytest.mark.parametrize(
    "edit", [("1", "5"), ("+", "-"), (">", "<"), ("def helper", "\ndef helper")]
)
def test_an_edit_before_decorating_never_gives_another_function(edited, edit):
    module, write = edited
    write(ORIGINAL.replace(*edit).replace("2", "7"))
    assert lw.kernel(module.straight)(X).tolist() == [-4, 1, 6]
    with pytest.raises(lw.KernelError, match="none that matches"):
        lw.kernel(module.helper)(X)


def test_a_notebook_cell_that_is_run_again_redefines_a_helper():
    scope = {}
    kernel = lw.kernel(define("def kernel(x):\n    return step(x) + 1\n", "<cell 1>", scope))
    for cell, size in enumerate((2, 5), 2):
        define(f"def step(x):\n    return {size} if x > 0 else 0\n", f"<cell {cell}>", scope)
        assert kernel(X).tolist() == [1, size + 1, size + 1]


def test_odd_names_and_awkward_text(tmp_path):
    path = tmp_path / 'odd "%@.py'
    path.write_text(
        "class Größe:\n"
        "    def 函数(self, ξ, define=1,\n"
        "    ):\n"
        '        """Not indented:\n'
        'here."""\n'
        "        return (ξ if ξ > 0\n"
        "else define)\n",
        encoding="utf-8",
    )
    function = runpy.run_path(str(path))["Größe"]().函数
    function.__func__.__name__ = '../"@x"() {'
    assert lw.kernel(function)(X, define=7).tolist() == [7, 0.5, 3]


def test_a_formula_of_ten_thousand_operations():
    lines = [f"    y = y * 0.5 + x if y > {i % 7} else y + 1.25" for i in range(2000)]
    total = " + ".join(f"x * {i}" for i in range(800))
    function = define(
        "\n".join(["def kernel(x):", f"    y = {total}", *lines, "    return y"]), "<long>", {}
    )
    assert lw.kernel(function)(X).tolist() == [function(x) for x in X.tolist()]


def test_a_long_constant_range_is_a_loop_and_a_huge_kernel_is_refused():
    def count(x):
        for _ in range(10**6):
            x += 1
        return x

    def huge(x):
        for _ in (0,) * 5000:
            x = lw.lgamma(x)
        return x

    assert lw.kernel(count)(X).tolist() == (X + 10**6).tolist()
    with pytest.raises(lw.KernelError, match="too large"):
        lw.kernel(huge)(X)


@pytest.mark.parametrize("change", ["values.append(1)", "values += [1]", "values.pop()"])
def test_without_source_a_helper_cannot_change_its_callers_list(change):
    text = f"def edit(values): {change}\ndef f(x):\n  own = [x, x]\n  edit(own)\n  return sum(own)"
    with pytest.raises(lw.KernelError, match="cannot change a list"):
        without_source(text)(X)


def test_one_expression_too_deep_to_read_is_a_kernel_error():
    source = f"def kernel(x):\n    return {' + '.join(['x'] * 1100)}\n"
    try:
        result = lw.kernel(define(source, "<long sum>", {}))(X)
    except lw.KernelError as error:  # how deep Python's compiler goes depends on its version
        assert "nest too deeply" in str(error)
    else:
        assert result.tolist() == (1100 * X).tolist()


class _Leaky:
    def __init__(self):
        self.__slope = 0.5

    def forward(self, x, __shift=1):
        def __inner(y):
            return y * self.__slope

        return x if x > 0 else __inner(x) + __shift


def test_a_method_with_private_names_has_source():
    assert lw.kernel(_Leaky().forward)(X).tolist() == [0, 0.5, 3]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="type parameters are new in Python 3.12")
def test_a_function_with_type_parameters_has_source():
    text = "def kernel[T](x: T) -> T:\n    y: T = x\n    return y if x > 0 else 0\n"
    assert lw.kernel(define(text, "<generic>", {}))(X).tolist() == [0, 0.5, 3]


@pytest.mark.skipif(sys.version_info < (3, 13), reason="the prompt keeps its text from Python 3.13")
def test_a_function_typed_at_the_prompt_has_source():
    typed = "import lanewise as lw\ndef f(x):\n    return x if x > 0 else 7\n\n"
    typed += "print(lw.kernel(f)([-1, 2]))\n"
    done = subprocess.run([sys.executable, "-i"], input=typed, capture_output=True, text=True)
    assert "[7 2]" in done.stdout, done.stderr


def test_a_module_whose_code_names_another_file_has_source(tmp_path):
    (tmp_path / "moved.py").write_text(ORIGINAL)
    scope = {"__file__": str(tmp_path / "moved.py")}
    exec(compile(ORIGINAL, "<frozen moved>", "exec"), scope)
    assert lw.kernel(scope["kernel"])(X).tolist() == [-2, 1.5, 9]


@pytest.mark.parametrize("bound", ["2", "n"])
def test_nested_loops_are_not_read_exponentially_often(bound, monkeypatch):
    monkeypatch.setattr("lanewise.frontend.trace.MOST_STEPS", 30_000)
    lines = [f"{'    ' * depth}for i{depth} in range({bound}):" for depth in range(1, 12)]
    text = "\n".join(
        ["def kernel(x, n):", "    t = 0", *lines, f"{'    ' * 12}t += x", "    return t"]
    )
    assert lw.kernel(define(text, f"<nested {bound}>", {}))(X, 2).tolist() == (X * 2**11).tolist()


@pytest.mark.parametrize(
    "body",
    [
        "return x * math.factorial(10**7)",
        "return x * math.comb(10**8, 10**7) + math.perm(10**7)",
        "return x * pow(3, 7**100_000, 11**100_000)",
        "t = (x,)\n    for _ in (0,) * 40: t = t + t",
        "t = 'a'\n    for _ in (0,) * 40: t += t",
        "t = [x]\n    for _ in (0,) * 40: t = [*t, *t]",
        "t = [x]\n    for _ in (0,) * 40: t.extend(t)",
        "t = 'a'\n    for _ in (0,) * 40: t = f'{t}{t}'",
        "t = 'a'\n    for _ in (0,) * 40: t = ''.join((t, t))",
        "t, u = x, 0\n    for _ in (0,) * 40: t, u = (t, t), (u, u)\n    return t if x else u",
        "return len((0,) * 10**10)",
        "return len(list(itertools.product(range(1000), range(1000), range(1000))))",
    ],
)
def test_a_limit_is_met_early(body, monkeypatch):
    monkeypatch.setattr("lanewise.frontend.trace.MOST_STEPS", 20_000)
    scope = {"math": math, "itertools": itertools}
    with pytest.raises(lw.KernelError, match=r"grows beyond|too large|too long"):
        lw.kernel(define(f"def kernel(x):\n    {body}\n", f"<{body}>", scope))(X)


def test_a_dict_with_numbers_as_keys_needs_no_source():
    kernel = lw.kernel(eval("lambda x: x + {1: 5, 2: 7}[2]"))
    assert kernel(np.arange(2)).tolist() == [7, 8]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are deferred from Python 3.14")
def test_annotations_may_name_what_only_a_type_checker_imports():
    text = "def kernel(x: Tensor, y: Number = 2) -> Tensor:\n    return x * y if x > 0 else 0\n"
    assert lw.kernel(define(text, "<annotated>", {}))(X).tolist() == [0, 1, 6]
    scope = {"lw": lw}
    exec("class Negation:\n @lw.kernel\n def forward(self, x: Tensor): return -x", scope)
    assert scope["Negation"]().forward(X).tolist() == [2, -0.5, -3]


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports are new in Python 3.15")
def test_a_kernel_may_be_the_first_to_use_a_lazy_import():
    imports = "lazy import operator\nlazy from math import floor\nlazy import nonesuch\n"
    kernel = without_source(imports + "f = lambda x: operator.neg(floor(x))")
    assert kernel(X).tolist() == [2, 0, -3]
    with pytest.raises((ImportError, lw.KernelError), match="nonesuch"):
        without_source(imports + "f = lambda x: nonesuch.f(x)")(X)
