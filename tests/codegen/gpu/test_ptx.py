"""The PTX of the built-ins and of each kind of grid: it assembles, and all its floats are IEEE."""

import inspect
import re
import shutil
import subprocess

import numpy as np
import pytest

import lanewise as lw
from lanewise.codegen.gpu import kernels, resources
from lanewise.codegen.gpu.errata import avoid_errata
from lanewise.codegen.target import gpu_target
from lanewise.devices import cuda_code
from lanewise.devices.cuda_code import CAPABILITIES, Functions, compile_ptx, ptx_capability
from lanewise.ir.dtypes import BY_NAME
from lanewise.ir.promotion import NUMPY, Strength
from lanewise.layout.grid import plan_grid
from lanewise.layout.iteration import Layout
from lanewise.layout.walk import place
from lanewise.ops.catalogue import BUILT_INS
from lanewise.variants.definition import builtin_definition
from lanewise.variants.kinds import ArrayArgument, ConstantArgument
from lanewise.variants.variant import Variant
from tests.codegen.gpu.test_errata import crowded
from tests.support.gpu_launch import laid_out, layout_of, plan_reduction_for, variant_of
from tests.support.simulated_gpu import SimulatedGpu

# The estimate of a reciprocal or a reciprocal root is refined until it is correctly rounded.
ESTIMATE = re.compile(r"\b(rcp|rsqrt)\.approx\.ftz\.f32")
INEXACT = re.compile(r"\.approx|\.ftz|div\.full|\.extern \.func")
# The driver may fuse a product and a sum unless each names its rounding.
CONTRACTABLE = re.compile(r"\b(add|sub|mul|mad)\.(b?f16|f32|f64)")
MISASSEMBLED = re.compile(r"\b((neg|abs|min|max)\.[su]16|abs\.(f32|s32|s64)\s+%)")

STATIC_VALUES = {"n": 3, "dtype": "float16", "reduction": "sum"}


def stores_part_of_a_float(ptx):
    """NVIDIA's assembler turns such a store into a conversion."""
    floats = dict(re.findall(r"\.b?f(?:16|32|64)\s+(%(r[sd]?)\d+),", ptx))
    sizes = {"rs": 16, "r": 32, "rd": 64}
    stores = re.findall(r"st\.global\.b(\d+)\s+\[.*\], (%\w+);", ptx)
    return any(name in floats and int(bits) < sizes[floats[name]] for bits, name in stores)


def assigns_a_predicate_twice(ptx):
    assigned = re.findall(r"\t\w+\.[\w.]+\s+(%p\d+),", ptx)
    return len(set(assigned)) < len(assigned)


def check(ptx, capability, folder):
    assert not any(map(stores_part_of_a_float, ptx.split("\n}")))
    assert not any(map(assigns_a_predicate_twice, ptx.split("\n}")))
    assert re.search(r"\.maxntid|\.maxnreg", ptx) or "lanewise_kernel" not in ptx
    assert not MISASSEMBLED.search(ptx)
    assert not INEXACT.search(ESTIMATE.sub("", ptx))
    assert not CONTRACTABLE.search(ptx)
    if assembler := shutil.which("ptxas"):
        (folder / "kernel.ptx").write_text(ptx)
        command = [assembler, f"-arch=sm_{capability}", "-O0", "kernel.ptx", "-o", "kernel.cubin"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr


def builtin_program(op, dtype):
    definition = builtin_definition(op.name)
    arguments = [
        ConstantArgument(STATIC_VALUES[name])
        if name in definition.static
        else ArrayArgument(BY_NAME["bool"] if name == "condition" else dtype, Strength.STRONG)
        for name, parameter in definition.signature.parameters.items()
        if parameter.default is inspect.Parameter.empty or name in ("min", "max")
    ]
    return Variant(definition, arguments, {}, NUMPY).program()


def contiguous_ptx(program, capability):
    sizes = tuple(dtype.itemsize for dtype in program.inputs + program.outputs)
    strides = tuple((size,) for size in sizes)
    layout = Layout((1000,), strides, sizes, len(program.inputs), (False,) * len(sizes))
    grid = plan_grid(place(layout, [0] * len(sizes), program.used), resources.most_lanes(program))
    return compile_ptx(kernels.elementwise_kernel(program, grid, False), capability)


@pytest.mark.parametrize(("turn", "name"), list(enumerate(BUILT_INS)), ids=BUILT_INS)
def test_builtins(turn, name, tmp_path):
    """Each on one dtype of each kind that it takes. Dtypes and GPUs take turns."""
    choices = {
        "i": ["int8", "uint16", "int32", "uint64", "int64", "uint8", "int16"],
        "f": ["bfloat16", "float32", "float64", "float16"] if name != "complex" else ["float32"],
        "c": ["complex64", "complex128"],
    }
    capability = CAPABILITIES[turn % len(CAPABILITIES)]
    dtypes = [
        each[turn % len(each)] for kind, each in choices.items() if kind in BUILT_INS[name].kinds
    ]
    dtypes = {"addcdiv": dtypes[1:], "bitcast": ["int16", "bfloat16"]}.get(name, dtypes)
    for dtype in dtypes or ["bool"]:
        program = builtin_program(BUILT_INS[name], BY_NAME[dtype])
        check(contiguous_ptx(program, capability), capability, tmp_path)


@pytest.mark.parametrize(("dtype", "level"), [("bfloat16", 256), ("float32", 4), ("float64", 4)])
def test_cheaper_maths_keeps_to_ieee_operations(dtype, level, tmp_path):
    def formula(a, b):
        return lw.tanh(a) / lw.sigmoid(b) + lw.sin(a) ** lw.log1p(lw.exp(b)) + lw.rsqrt(lw.erf(a))

    operands = [ArrayArgument(BY_NAME[dtype], Strength.STRONG)] * 2
    variant = Variant(lw.kernel(formula, max_ulp=level)._definition, operands, {}, NUMPY)
    check(contiguous_ptx(variant.program(), 90), 90, tmp_path)


def multiply_add(a, b):
    return a * b + a


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("backward(snake)", "lanewise_backward_snake"),
        ("<lambda>", "lanewise_lambda"),
        ("φ", "lanewise"),
    ],
)
def test_a_function_has_its_kernels_name(name, entry, tmp_path):
    plain = contiguous_ptx(builtin_program(BUILT_INS["sin"], BY_NAME["float32"]), 90)
    ptx, found = cuda_code.renamed(plain.encode(), name)
    assert [found] == re.findall(r"\.entry (\w+)", ptx.decode()) == [entry]
    check(ptx.decode(), 90, tmp_path)


def operands(**b):
    a = laid_out((64, 64), "bfloat16")
    return [a, laid_out(**{"shape": (64, 64), **b}, dtype="bfloat16")], [a]


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("b", [{}, {"shape": (64, 1)}, {"order": (0, 1)}], ids=str)
def test_regular_layouts_move_whole_vectors_and_stay_in_registers(b, batched, tmp_path):
    inputs, outputs = operands(**b)
    program = variant_of(multiply_add, inputs).program()
    placement = place(layout_of(inputs, outputs, 2), [0, 0, 0], program.used)
    ptx = compile_ptx(kernels.elementwise_kernel(program, plan_grid(placement, 16), batched), 75)
    check(ptx, 75, tmp_path)
    assert re.search(r"ld\.global\.(v4\.b32|v2\.b64)", ptx)
    assert re.search(r"st\.global\.(v4\.b32|v2\.b64)", ptx)
    assert not re.search(r"\.local|\.nc\b|\b(div|rem)\.[us]", ptx)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("shift", [1, 2, 4])
def test_unaligned_elements_are_stored_in_masked_pieces(dtype, shift, tmp_path):
    x = laid_out((9,), dtype)
    program = variant_of(multiply_add, [x, x]).program()
    grid = plan_grid(place(layout_of([x, x], [x], 2), [0, 0, shift], program.used), 1)
    check(compile_ptx(kernels.elementwise_kernel(program, grid, False), 90), 90, tmp_path)


@pytest.mark.parametrize("combiner", ["add", "maximum"])
@pytest.mark.parametrize("shape", [(1, 1), (64, 1), (1, 64)])
def test_reductions_use_no_atomics(shape, combiner, tmp_path):
    inputs, total, texts = operands()[0], laid_out(shape, "bfloat16"), []

    class Recorder(Functions):
        def handle(self, kernel, counters):
            texts.append(compile_ptx(kernel, 80))
            return 0

    gpu = SimulatedGpu()
    gpu.device._functions = Recorder(None)
    plan_reduction_for(gpu, multiply_add, inputs, [total], (combiner,))
    assert len(texts) == 2
    for ptx in texts:
        check(ptx, 80, tmp_path)
        assert not re.search(r"\b(atom|red)\.", ptx)


def test_a_skipped_arm_leaves_no_register_undefined():
    def two_arms(a, b):
        return lw.atan(a) * b if a < 0 else lw.log1p(a * b)

    text = kernel_of(two_arms, [np.ones(8, np.float32)] * 2).text(gpu_target(90))
    merges = re.findall(r"= phi .*", text)
    assert merges
    assert not [each for each in merges if "undef" in each]


def test_a_newer_gpu_gets_the_newest_ptx_that_it_runs():
    assert [ptx_capability(each) for each in (75, 86, 89, 90, 120)] == [75, 80, 80, 90, 90]


def test_no_or_of_two_predicates_stands_beside_their_and(tmp_path):
    def mixed(a, b):
        p, q = a > 0, b > 0
        return p & q, p | q

    arrays = [np.ones(8, np.float32)] * 2
    ptx = ptx_of(mixed, arrays)
    pairs = {
        op: {frozenset(pair) for pair in re.findall(rf"\b{op}\.pred\s+\S+, (%p\d+), (%p\d+);", ptx)}
        for op in ("and", "or", "xor")
    }
    assert pairs["and"] & pairs["xor"]
    assert not pairs["and"] & pairs["or"]
    check(ptx, 90, tmp_path)


def kernel_of(function, arrays):
    program = variant_of(function, arrays).program()
    outputs = [np.empty(arrays[0].shape, dtype.name) for dtype in program.outputs]
    layout = layout_of(arrays, outputs, len(arrays))
    placement = place(layout, [0] * len(layout.strides), program.used)
    grid = plan_grid(placement, resources.most_lanes(program))
    return kernels.elementwise_kernel(program, grid, False)


def ptx_of(function, arrays):
    return compile_ptx(kernel_of(function, arrays), 90)


def test_a_select_of_bytes_on_a_condition_from_another_block_compiles(tmp_path):
    def chosen(x):
        positive = x > 0
        while x > 8:
            x, positive = x / 2, not positive
        return lw.cast(positive, "int8")

    def cheap(x, y):
        return lw.cast((x > 0) & (y > 0), "int8"), lw.cast((x > 0) ^ (y > 1), "uint8")

    check(ptx_of(chosen, [np.ones(8, np.float32)]), 90, tmp_path)
    check(ptx_of(cheap, [np.ones(8, np.float32)] * 2), 90, tmp_path)


def function_with_live_predicates(count):
    names = [f"%p{n}" for n in range(1, count + 1)]
    lines = [
        *(".version 7.8", ".target sm_90", ".address_size 64", ".visible .entry f()", "{"),
        *(f"\t.reg .pred %p<{count + 1}>;", "\t.reg .b32 %r<2>;", "\tmov.u32 %r1, %tid.x;"),
        *(f"\tsetp.lt.u32 {name}, %r1, {n};" for n, name in enumerate(names)),
        *("\t@%p1 bra $after;", "\tadd.s32 %r1, %r1, 1;", "$after:"),
        *(f"\tselp.b32 %r1, %r1, 7, {name};" for name in names),
        *("\tret;", "}"),
    ]
    return "\n".join(lines)


def test_too_many_predicates_cross_a_branch_as_integers(tmp_path):
    few, many = map(function_with_live_predicates, (6, 7))
    assert avoid_errata(few) == few
    before, _, after = avoid_errata(many).partition("bra")
    assert before.count("selp.b32 %held") == after.count("%held") == 7
    assert "%p" not in after
    check(avoid_errata(many), 90, tmp_path)


def provoking(a, b, c):
    p, q = a > 0, b > 0
    return p & q, p | q, abs(a) + 1, abs(b), -c < lw.maximum(c, 3)


def test_llvm_still_writes_what_each_rewrite_looks_for(monkeypatch):
    monkeypatch.setattr(cuda_code, "avoid_errata", str)
    ptx = ptx_of(provoking, [np.ones(1, dtype) for dtype in ("float32", "int64", "int16")])
    avoided = avoid_errata(ptx)
    for pattern in (r"abs\.f32\s+%", r"abs\.s64\s+%", r"neg\.s16", r"max\.s16", r"\bor\.pred"):
        assert len(re.findall(pattern, avoided)) < len(re.findall(pattern, ptx)), pattern
    assert "%held" in avoid_errata(ptx_of(crowded, [np.ones(8, np.int32)]))


@pytest.mark.parametrize(
    ("usual", "changed"),
    [
        ("%p", "%pred"),
        ("\t.reg .pred %p<8>;", "\t.reg .pred %p1, %p2;"),
        ("@%p1 bra $after", "@%p1  bra $after"),
        ("@%p1 bra $after", "brx.idx %r1, $targets"),
        ("$after", "after"),
        ("\tret;", "\t@%p1 ret;"),
        ("setp.lt.u32 %p1,", "setp.lt.u32 %p1|%p2,"),
        ("\tadd.s32 %r1, %r1, 1;", "    abs.s32 %r1, %r1;"),
        ("\tadd.s32 %r1, %r1, 1;", "\tabs.ftz.f32 %r1, %r1;"),
        ("\tadd.s32 %r1, %r1, 1;", "\tneg.s16 %h1, %h1;"),
        ("\tadd.s32 %r1, %r1, 1;", "\tor.pred %p1,%p2,%p3;"),
        ("\tret;\n}", "\tret; }"),
    ],
)
def test_ptx_of_another_form_is_refused(usual, changed):
    ptx = function_with_live_predicates(7)
    assert usual in ptx
    with pytest.raises(RuntimeError, match="llvmlite writes PTX in a form"):
        avoid_errata(ptx.replace(usual, changed))
