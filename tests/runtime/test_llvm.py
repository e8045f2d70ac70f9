"""Choosing a machine, and compiling and loading LLVM text for it."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import pytest

from lanewise.runtime import llvm


def scaling(factor: float) -> str:
    """A function that calls another, which reads a constant and a table."""
    return f"""
    @table = private constant [2 x double] [double 0.5, double 0.25]
    define internal double @scale(double %x, i64 %i) noinline nounwind {{
      %at = getelementptr double, ptr @table, i64 %i
      %entry = load double, ptr %at
      %product = fmul double %x, {factor}
      %sum = fadd double %product, %entry
      ret double %sum
    }}
    define double @entry_point(double %x, i64 %i) {{
      %y = call double @scale(double %x, i64 %i)
      %z = fneg double %y
      ret double %z
    }}
    """


def load(text: str) -> llvm.Loaded:
    return llvm.load_object(llvm.compile_object(text, llvm.host()), ["entry_point"])


def call(loaded: llvm.Loaded, x: float, index: int) -> float:
    signature = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, ctypes.c_int64)
    return signature(loaded.addresses[0])(x, index)


def permissions(address: int) -> str | None:
    with open("/proc/self/maps") as maps:
        for span, allowed, *_ in map(str.split, maps):
            start, end = (int(bound, 16) for bound in span.split("-"))
            if start <= address < end:
                return allowed
    return None


def test_many_threads_compile_at_once():
    with ThreadPoolExecutor(8) as threads:
        results = threads.map(lambda n: call(load(scaling(n + 0.5)), 2.0, 1), range(24))
    assert list(results) == [-(2 * n + 1.25) for n in range(24)]


def test_code_is_not_writable_and_is_freed_with_its_owner():
    loaded = load(scaling(3.0))
    address = loaded.addresses[0]
    assert permissions(address) == "r-xp"
    del loaded
    assert permissions(address) != "r-xp"


def test_a_call_into_a_library_is_refused():
    text = "define double @entry_point(double %x) {\n%y = frem double %x, 3.1\nret double %y\n}"
    with pytest.raises(RuntimeError, match="undefined symbols: fmod"):
        load(text)


def test_writable_data_and_missing_functions_are_refused():
    with pytest.raises(RuntimeError, match="writable data"):
        load(scaling(3.0).replace("private constant", "internal global"))
    with pytest.raises(RuntimeError, match="does not define 'entry_point'"):
        load(scaling(3.0).replace("entry_point", "other"))


def test_bad_text_raises_and_the_next_compilation_works():
    with pytest.raises(RuntimeError):
        load("define void @entry_point() {\n%x = add i32 %x, 1\nret void\n}")
    assert call(load(scaling(3.0)), 1.0, 0) == -3.5


@pytest.mark.parametrize(
    ("machine", "instruction"),
    [
        (llvm.MACHINES["x86-64-v3"], "vmulsd"),
        (llvm.MACHINES["aarch64"], "fmul"),
        (llvm.Machine("nvptx64-nvidia-cuda", "sm_75", ""), "mul.rn.f64"),
    ],
)
def test_each_back_end_keeps_a_product_and_a_sum_apart(machine, instruction):
    assert instruction in llvm.compile_assembly(scaling(3.0), machine)


def test_the_choice_of_machine():
    assert llvm.choose_machine("x86-64-v4", None).cpu == "x86-64-v4"
    assert "avx512" not in llvm.choose_machine("x86-64-v4", "x86-64-v3").features
    with pytest.raises(ValueError, match="LANEWISE_CPU is 'x86-64-v4'"):
        llvm.choose_machine("x86-64-v3", "x86-64-v4")
    with pytest.raises(RuntimeError, match=r"needs an x86-64-v3 processor \(AVX2 with FMA\)"):
        llvm.choose_machine("x86-64", None)
