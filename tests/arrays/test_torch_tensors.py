"""What a tensor can be besides its memory: lazy, tracked, wrapped, or on another device."""

import os
import re
import runpy
import subprocess
import sys
import sysconfig
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import lanewise as lw
from lanewise.arrays import torch_private, torch_tensors
from lanewise.arrays.torch_fields import find_fields
from lanewise.kernel.job import job_for
from lanewise.runtime import _native
from tests.support.paths import only_replays, warm

torch = pytest.importorskip("torch")

Z = np.array([1 + 2j, 3 - 4j, -5 + 6j], np.complex64)


@lw.kernel
def double(x):
    return x + x


@pytest.fixture(params=["as installed", "by attributes"])
def reader(request):
    """Also has C read tensors as it must before PyTorch 2.10."""
    warm(double, torch.ones(1))
    with mock.patch.object(torch_private, "HAS_EXCHANGE_TABLE", False):
        if request.param == "by attributes":
            _native.teach_library(*torch_tensors.ADAPTER.native_access())
    yield
    _native.teach_library(*torch_tensors.ADAPTER.native_access())


each_reader = pytest.mark.usefixtures("reader")


@each_reader
@pytest.mark.parametrize("dtype", ["int8", "float32", "complex128"])
@pytest.mark.parametrize("cut", [np.s_[...], np.s_[1:, ::2], np.s_[1, 2], np.s_[:0]], ids=str)
def test_views_are_replayed(torch_library, dtype, cut):
    x = np.arange(12).reshape(3, 4).astype(dtype)
    first, second = (torch_library.array(each)[cut] for each in (x, x + 1))
    warm(double, first), warm(double.foreach, [first, first])
    with only_replays():
        results = [double(second), *double.foreach([first, second])]
    assert [y.tolist() for y in results] == [(2 * y[cut]).tolist() for y in (x + 1, x, x + 1)]


@each_reader
def test_an_empty_tensor_on_another_device_is_not_replayed():
    warm(double, torch.ones(0))
    assert double(torch.ones(0, device="meta")).is_meta


@each_reader
def test_lazily_conjugated_and_negated_inputs(torch_library):
    z = torch_library.array(Z)
    warm(double, z), warm(double, z.imag)
    assert z.conj().is_conj() and z.conj().imag.is_neg()
    assert double(z.conj()).tolist() == (2 * Z.conj()).tolist()
    assert double(z.conj().imag).tolist() == (-2 * Z.imag).tolist()


@each_reader
def test_lazily_conjugated_and_negated_outputs(torch_library):
    z, out = torch_library.array(Z), torch_library.array(Z)
    warm(double, z, out=out), warm(double, z.real, out=out.imag)
    assert double(z, out=out.conj()).tolist() == (2 * Z).tolist()
    assert double(z.real, out=out.conj().imag).tolist() == (2 * Z.real).tolist()
    assert double(z.conj(), out=z.conj()).tolist() == (2 * Z.conj()).tolist()


@each_reader
def test_parameters_and_inference_tensors_are_replayed(torch_library):
    parameter = torch.nn.Parameter(torch_library.array([1.0, 2.0]))
    with torch.inference_mode():
        inferred = warm(double, parameter)
        assert inferred.is_inference()
        warm(double, inferred, out=inferred)
    with only_replays(), torch.no_grad():
        result = double(inferred)
        double(parameter, out=parameter)
    assert (type(result), result.is_inference()) == (torch.Tensor, False)
    assert (result.tolist(), parameter.tolist()) == ([16, 32], [2, 4])


@each_reader
def test_the_plain_path_never_detaches_a_tensor(torch_library):
    x = torch_library.array([1.0, 2.0])
    warm(job_for(double, 1).run, (x,))
    with pytest.raises(RuntimeError, match="'x' requires grad"):
        job_for(double, 1).run((x.clone().requires_grad_(),))
    with torch.autograd.forward_ad.dual_level(), pytest.raises(RuntimeError, match="requires grad"):
        job_for(double, 1).run((torch.autograd.forward_ad.make_dual(x, x),))
    with pytest.raises(TypeError, match="transform"):
        torch.vmap(lambda row: job_for(double, 1).run((row,)))(x)


def test_an_output_that_needs_a_gradient_is_refused(torch_library):
    x, out = torch_library.array([1.0]), torch_library.array([0.0])
    warm(double, x, out=out)
    with pytest.raises(RuntimeError, match="grad"):
        double(x * 5, out=out.requires_grad_())
    assert out.tolist() == [2]


@pytest.mark.parametrize(
    "overwrite",
    [
        lambda x: double(x, out=x),
        lambda x: double.__call__(x, out=x),
        lambda x: double.foreach([x], out=[x]),
    ],
)
def test_overwriting_a_saved_tensor_makes_backward_raise(torch_library, overwrite):
    saved = torch_library.array([1.0, 2.0])
    warm(overwrite, saved)
    loss = (torch.ones_like(saved, requires_grad=True) * saved).sum()
    overwrite(saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_the_default_dtype_is_followed(torch_library):
    x = torch_library.array([1, 2])
    assert warm(lw.mul, x, 0.5).dtype is torch.float32
    torch.set_default_dtype(torch.float64)
    try:
        assert lw.mul(x, 0.5).dtype is torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@each_reader
def test_the_default_device_does_not_move_an_output():
    x = torch.ones(2)
    with torch.device("meta"):
        assert warm(double, x).tolist() == [2, 2]


@pytest.mark.parametrize(
    ("convert", "name"),
    [
        (lambda x: x.to_sparse(), "sparse_coo"),
        (lambda x: x.to_sparse_csr(), "sparse_csr"),
        (lambda x: torch.quantize_per_tensor(x, 0.1, 0, torch.qint8), "quantized"),
        (lambda x: torch.nested.nested_tensor(list(x)), "nested"),
        (lambda x: x.to(torch.float8_e4m3fnuz), "float8_e4m3fnuz"),
        (lambda x: x.to("meta"), "meta"),
    ],
)
@each_reader
def test_other_kinds_of_tensor_are_refused_by_name(convert, name):
    x = torch.ones(2, 2)
    warm(double, x)
    with warnings.catch_warnings(action="ignore"):
        unusual = convert(x)
    with pytest.raises(TypeError, match=f"'x' .*{name}"):
        job_for(double, 1).run((unusual,))


@pytest.mark.parametrize("left", [0, 8, 63])
@pytest.mark.parametrize("cut", [np.s_[:], np.s_[4:], np.s_[1::3]], ids=str)
@each_reader
def test_a_tensor_whose_storage_was_freed_or_shrunk(torch_library, cut, left):
    x, y = (torch_library.array(np.ones(8))[cut] for _ in range(2))
    calls = [
        ("x", lambda: double(x)),
        ("x", lambda: double.sum(x)),
        ("x", lambda: double.foreach([y, x])),
        ("out", lambda: double(y, out=x)),
    ]
    for _, call in calls * 2:
        call()
    x.untyped_storage().resize_(left)
    for name, call in calls:
        with pytest.raises(ValueError, match=f"'{name}.* reaches past its storage"):
            call()


@pytest.mark.parametrize(
    "context",
    [lambda: torch.device("meta"), torch.inference_mode, torch._subclasses.FakeTensorMode],
)
def test_the_fields_of_a_tensor_are_found_in_any_mode(context):
    with context():
        found = find_fields()
    assert found is not None
    assert found == find_fields()


@each_reader
def test_a_zero_tensor_has_no_memory_to_read_or_write():
    zeros = torch._efficientzerotensor(3)
    assert warm(lw.add, zeros, 1.0).tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="'out' is read-only"):
        double(torch.ones(3), out=zeros)


def test_subnormal_scalars_survive_flush_to_zero():
    tiny, x = np.float32(1e-40), torch.ones(2)
    expected = torch.full((2,), float(tiny)).view(torch.int32).tolist()
    torch.set_flush_denormal(True)
    try:
        results = [call(x, tiny) for call in (lw.mul, lw.mul, lw.mul.__call__)]
    finally:
        torch.set_flush_denormal(False)
    assert [each.view(torch.int32).tolist() for each in results] == [expected] * 3


LAYOUT_CHECK = """
#include <stddef.h>
#include <ATen/dlpack.h>
#include "arrays.c"
#define SAME(ours, a, theirs, b) _Static_assert(offsetof(ours, a) == offsetof(theirs, b), #a);
SAME(PackedTensor, device_index, DLTensor, device.device_id)
SAME(PackedTensor, rank, DLTensor, ndim)
SAME(PackedTensor, bits, DLTensor, dtype.bits)
SAME(PackedTensor, strides, DLTensor, strides)
#if HAS_EXCHANGE_TABLE
SAME(Exchange, describe, DLPackExchangeAPI, dltensor_from_py_object_no_sync)
#endif
_Static_assert(sizeof(PackedTensor) == sizeof(DLTensor), "size");
_Static_assert(DLPACK_CUDA == (int)kDLCUDA && DLPACK_UNSIGNED == (int)kDLUInt, "codes");
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/ndarraytypes.h>
SAME(NumpyArray, dtype, PyArrayObject_fields, descr)
SAME(NumpyArray, flags, PyArrayObject_fields, flags)
SAME(NumpyDtype, byte_order, PyArray_Descr, byteorder)
SAME(NumpyDtype, itemsize, PyArray_Descr, elsize)
_Static_assert(NUMPY_WRITABLE == NPY_ARRAY_WRITEABLE, "flag");
"""


def test_the_structs_that_c_declares_match_the_libraries_headers():
    folders = [
        Path(__file__).parents[2] / "src/lanewise/runtime/native/replay",
        Path(torch.__file__).parent / "include",
        Path(sys.prefix) / "include",  # where conda puts PyTorch's
        np.get_include(),
        sysconfig.get_paths()["include"],
    ]
    command = ["cc", "-fsyntax-only", "-xc", "-", *(f"-I{folder}" for folder in folders)]
    command.append(f"-DHAS_EXCHANGE_TABLE={torch_private.HAS_EXCHANGE_TABLE:d}")
    done = subprocess.run(command, input=LAYOUT_CHECK, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("whole", "narrow"), [("uint8", "uint4"), ("int8", "int4")])
@each_reader
def test_integers_narrower_than_a_byte_are_not_replayed_as_bytes(whole, narrow):
    x = torch.ones(4, dtype=getattr(torch, whole))
    warm(lw.add, x, x)
    with pytest.raises(TypeError, match=f"torch.{narrow}"):
        lw.add(x.view(getattr(torch, narrow)), x)


def test_a_private_name_that_is_gone_is_an_error(monkeypatch):
    monkeypatch.delattr(torch._C, "_is_tracing")
    with pytest.raises(RuntimeError, match=r"PyTorch .* has no `torch\._C\._is_tracing`"):
        runpy.run_path(torch_private.__file__)


def test_no_other_module_names_what_is_private_to_pytorch():
    private = re.compile(r"\b(torch|forward_ad|Tensor)(\.\w+)*\._[a-zA-Z]")
    # A spelling is only a name by which a user's function may call a built-in.
    sources = [x for x in Path(lw.__file__).parent.rglob("*.py") if x.parent.name != "ops"]
    assert [x.name for x in sources if private.search(x.read_text())] == ["torch_private.py"]


def test_probing_can_be_turned_off():
    script = """if True:
        import torch, lanewise as lw
        from lanewise.arrays import torch_fields
        torch_fields._search = None
        x = torch.ones(2, requires_grad=True)
        for _ in range(3):
            lw.mul.sum(x, x).backward()
        print(x.grad.tolist())"""
    environment = os.environ | {"LANEWISE_PROBE_TORCH": "0"}
    output = subprocess.check_output([sys.executable, "-c", script], text=True, env=environment)
    assert output.strip() == "[6.0, 6.0]"


@pytest.mark.gpu
@pytest.mark.parametrize("current", [0, 1])
def test_with_several_gpus_a_result_is_made_on_its_arguments_device(monkeypatch, current):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch_private, "cuda_getters", lambda: (lambda: current, None))
    with mock.patch("torch.empty_strided", wraps=torch.empty_strided) as slow:
        made = torch_tensors._empty_strided.__wrapped__(0)((2, 3), (1, 2), torch.int8)
    assert (made.device.index, made.stride(), slow.call_count) == (0, (1, 2), current)
