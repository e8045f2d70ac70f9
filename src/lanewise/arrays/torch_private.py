"""Every private name of PyTorch's that lanewise relies on.

Several of them guard against wrong values, so none is optional: if one is gone, that is an error.
What an older release never had is told by its version number, in the `HAS_` flags.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from types import MethodType
from typing import Any

import torch

from lanewise.versions import require

require(torch)
HAS_NAN_IN_FILES = torch.__version__ >= "2.9"
HAS_CAPTURES_IN_STRICT_EXPORT = torch.__version__ >= "2.10"
HAS_EXCHANGE_TABLE = torch.__version__ >= "2.10"
HAS_CUSTOM_EMITTERS = torch.__version__ >= "2.11"


def need(path: str) -> Any:
    """What is at a path of the form "module:attribute"."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise RuntimeError(
            f"this lanewise cannot work with PyTorch {torch.__version__}, which has no "
            f"`{path.replace(':', '.')}`; install a version of either that suits the other"
        ) from error


# Kinds of tensor
FakeTensor = need("torch._subclasses.fake_tensor:FakeTensor")
FunctionalTensor = need("torch._subclasses.functional_tensor:FunctionalTensor")
has_storage = need("torch:_C._has_storage")
is_functional = need("torch:_is_functional_tensor")
is_zero_tensor = need("torch:Tensor._is_zerotensor")
negated_view = need("torch:_neg_view")
increment_version = need("torch:_C._increment_version")
NO_TORCH_FUNCTION = need("torch:_C._disabled_torch_function_impl")

# Transforms and their wrappers
transforms_are_active = need("torch:_C._are_functorch_transforms_active")
is_transformed = need("torch:_C._functorch.is_functorch_wrapped_tensor")
is_batched = need("torch:_C._functorch.is_batchedtensor")
unwrap_if_dead = need("torch:_C._functorch.unwrap_if_dead")
is_batched_gradient = need("torch:_C._functorch.is_legacy_batchedtensor")
add_batch_axis = need("torch:_add_batch_dim")
remove_batch_axis = need("torch:_remove_batch_dim")

# Modes and tracers
modes_are_active = need("torch:_C._len_torch_dispatch_stack")
subclasses_are_enabled = need("torch:_C._is_torch_function_enabled")
jit_is_tracing = need("torch:_C._is_tracing")
active_mode = need("torch:_C._get_dispatch_mode")
PROXY_MODE = need("torch:_C._TorchDispatchModeKey.PROXY")
assume = need("torch:_check")
assert_tensor = need("torch:_assert_async")

# Autograd
FORWARD_STATE = vars(torch.autograd.forward_ad)
FORWARD_LEVEL = "_current_level"
need(f"torch.autograd.forward_ad:{FORWARD_LEVEL}")
forward_mode_is_enabled = need("torch:_C._is_fwd_grad_enabled")
enable_forward_mode = need("torch.autograd.forward_ad:_set_fwd_grad_enabled")
backward_pass_id = need("torch:_C._current_graph_task_id")
below_autograd = need("torch:_C._AutoDispatchBelowAutograd")
KEYS_BELOW_AUTOGRAD = need("torch:_C._after_autograd_keyset")

# The profiler
PROFILER_STATE = vars(torch.autograd.profiler)
PROFILER_FLAG = "_is_profiler_enabled"
need(f"torch.autograd.profiler:{PROFILER_FLAG}")
profiled_range = need("torch:_C._profiler._RecordFunctionFast")

# What torch_fields.py probes with
no_dispatch_modes = need("torch:_C._DisableTorchDispatch")
no_function_modes = need("torch:_C.DisableTorchFunction")
no_transforms = need("torch:_C._DisableFuncTorch")
set_negated = need("torch:_C._set_neg")
set_conjugated = need("torch:_C._set_conj")


def address_of(tensor_or_storage: Any) -> int:
    """The address of the C++ object behind a tensor or a storage."""
    return int(tensor_or_storage._cdata)


def in_forward_mode() -> bool:
    return bool(FORWARD_STATE[FORWARD_LEVEL] >= 0)


def allocator(device_type: str) -> Callable[..., Any]:
    """The allocator that Inductor's code calls. It skips the dispatcher, and takes no device."""
    found: Callable[..., Any] = need(f"torch:_C._dynamo.guards._empty_strided_{device_type}")
    return found


def cuda_getters() -> tuple[Callable[[], int], Callable[[int], int]]:
    """Two functions, for the current device and for the handle of a device's current stream."""
    return need("torch:_C._cuda_getDevice"), need("torch:_C._cuda_getCurrentRawStream")


def with_node_name(function: Any, name: str) -> Any:
    """A subclass of an autograd function, whose nodes in the graph have this name."""
    subclass: Any = type(function.__name__, (function,), {})
    subclass._backward_cls.__name__ = subclass._backward_cls.__qualname__ = name
    return subclass


def bare_apply(function: Any) -> Any:
    """The `apply` of an autograd function, without the checks that wrap it and its `backward`."""
    function._backward_cls.apply = function.backward
    return super(torch.autograd.Function, function).apply


def hide_from_dynamo(*functions: Any) -> None:
    """Keeps Dynamo from compiling these, or what they call, when it has left a caller to Python.

    Unlike `torch.compiler.disable`, this costs nothing per call and does not import Dynamo.
    """
    frames = "torch:_C._dynamo.eval_frame"
    skip = need(f"{frames}._FrameAction.SKIP")
    strategy = need(f"{frames}._FrameExecStrategy")(skip, skip)
    for function in functions:
        need(f"{frames}.set_code_exec_strategy")(function.__code__, strategy)


def example_length(symbol: Any, unknown: int) -> int:
    """The value that a symbolic length has in this trace, without adding a guard on it."""
    node = symbol.node
    if node.hint is not None:
        return int(node.hint)
    name = "backed_var_to_val" if hasattr(node.shape_env, "backed_var_to_val") else "var_to_val"
    expression = node.expr.xreplace(getattr(node.shape_env, name))
    return int(expression.xreplace(dict.fromkeys(expression.free_symbols, unknown)))


# The rest import the compiler, which takes seconds.


def node_being_added() -> Any:
    """The node that Dynamo is adding to its graph, or None in any later stage."""
    return need("torch._dynamo.utils:get_current_node")()


def pending_assignments() -> list[tuple[Any, set[str]]]:
    """What the function that Dynamo is reading has assigned to, each with the names assigned.

    The owner is an object, a cell, or None for global variables.
    """
    translator = need("torch._dynamo.symbolic_convert:InstructionTranslator").current_tx()
    effects = translator.output.side_effects
    new_global = need("torch._dynamo.variables.misc:NewGlobalVariable")
    owners = {id(effects.id_to_variable.get(id(x))): x for x in effects.keepalive}
    return [
        (None if isinstance(variable, new_global) else owners[id(variable)], set(names))
        for variable, names in effects.store_attr_mutations.items()
        if isinstance(variable, new_global) or id(variable) in owners
    ]


def comptime() -> Any:
    """Dynamo runs a function that is passed to this, where it would otherwise read it."""
    return need("torch._dynamo.comptime:comptime")


def guard_identity(context: Any, name: str) -> Any:
    """Has Dynamo guard on the very object in a local variable of the function that it is reading.

    Returns that object. For one that the compiled code makes, this guards on the functions in it
    and returns None. `context` is what `comptime` passes.
    """
    variable = context.get_local(name)._i_will_not_complain_if_bc_breaks_VariableTracker()
    output = context._i_will_not_complain_if_bc_breaks_InstructionTranslator().output
    same_object = need("torch._dynamo.guards:GuardBuilder.ID_MATCH")
    attribute = need("torch._dynamo.source:AttrSource")
    function = need("torch._dynamo.variables:UserFunctionVariable")

    def guard(source: Any) -> Any:
        path = source.name() if callable(source.name) else source.name
        scope = {"L": output.local_scope, "G": output.global_scope}
        value = eval(path, scope, dict(need("torch._dynamo.guards:_get_closure_vars")()))
        if isinstance(value, MethodType):  # which is a new object each time that it is read
            guard(attribute(source, "__self__"))
            guard(attribute(source, "__func__"))
        else:
            need("torch._dynamo.guards:install_guard")(source.make_guard(same_object))
        return value

    if variable.source is not None:
        return guard(variable.source)
    variable.visit(lambda x: isinstance(x, function) and x.source and guard(x.source), variable)
    return None


def mark_cacheable(function: Callable[..., Any], version: str) -> None:
    """Lets AOTAutograd keep on disk a graph that calls this function."""
    marked = need("torch._inductor.config:unsafe_marked_cacheable_functions")
    marked[f"{function.__module__}.{function.__name__}"] = version


def emit_with(operator: Any, write: Callable[[str, list[str]], str]) -> None:
    """Has Inductor call an operator by the line that `write` makes of its result and arguments."""
    if HAS_CUSTOM_EMITTERS:
        module = "torch._inductor.codegen.custom_extern_kernel_codegen"

        def emit(node: Any, add_line: Callable[[str], None]) -> None:
            add_line(write(node.get_name(), [*node.codegen_args(), *node.codegen_kwargs()]))

        emitters = need(f"{module}:CUSTOM_EXTERN_KERNEL_CODEGEN")
        emitters[f"torch.ops.{operator}"] = need(f"{module}:CustomCodegen")(python=emit)
