"""Calls of PyTorch's modules, scripts and `autograd.Function`s, loaded when a kernel meets one."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any

from lanewise.frontend.captures import read_item
from lanewise.frontend.conversion import as_value, derive
from lanewise.frontend.errors import KernelError, NeedsCall, final
from lanewise.frontend.guards import MISSING, EmptyGuard
from lanewise.frontend.objects.arrays import is_whole, shape_of
from lanewise.frontend.objects.attributes import read_attribute
from lanewise.frontend.observation import observe
from lanewise.frontend.structure import is_own, own
from lanewise.frontend.trace import GradState, current, invoke, keeps_identity
from lanewise.frontend.value import Value, builtin
from lanewise.ir.node import Node, fresh, postorder
from lanewise.ir.simplify import build, cast, const, rewrite

torch = sys.modules["torch"]


def registered(module: Any, name: str) -> Any:
    """A module's parameter, buffer or submodule, or MISSING.

    It is read from its own dict, where the fast path finds it without `Module.__getattr__`.
    """
    kind, state = type(module), vars(module)
    is_usual = kind.__getattr__ is torch.nn.Module.__getattr__ and not hasattr(kind, name)
    for table in ("_parameters", "_buffers", "_modules") if is_usual else ():
        if type(state.get(table)) is dict and name in state[table] and name not in state:
            read_item(state, name)
            return read_item(read_item(state, table), name)
    return MISSING


def _hooks(module: Any, name: str) -> list[Any]:
    """The global hooks of a kind and then the module's own, each with its key."""
    shared, found = sys.modules["torch.nn.modules.module"], []
    for hooks in (read_item(vars(shared), f"_global{name}"), read_attribute(module, name)):
        if is_own(hooks):
            found += hooks.items()
        elif not current().read((len, id(hooks)), EmptyGuard(hooks)):
            found += observe(_entries, hooks)
    return found


def _entries(hooks: Any) -> list[Any]:
    return [*hooks.items()]


def refuse_scripted(module: Any) -> None:
    if isinstance(module, torch.jit.ScriptModule | torch.ScriptMethod):
        raise KernelError(
            "a scripted or traced module has no Python for a kernel to read; use the module "
            "that was given to torch.jit.script or torch.jit.trace"
        )


def _grad_state() -> GradState:
    trace = current()
    if trace.grad_state is None or trace.grad_state.differentiating != trace.differentiating:
        raise NeedsCall(
            "`requires_grad` and `torch.is_grad_enabled()` are known only in a direct call of the "
            "kernel, and not under `foreach` or lw.grad; pass the answer as an argument",
            grad_state=True,
        )
    return trace.grad_state


def is_grad_enabled() -> bool:
    return not current().reading.no_grad and _grad_state().is_enabled


def requires_grad(x: Value) -> bool:
    """As autograd has it: whether an input that requires one reaches `x` by floating steps."""

    def edges(y: Node) -> Sequence[Node]:
        if y.op in ("result", "carried"):
            raise final(KernelError("read `requires_grad` before the loop that makes this tensor"))
        own = y.args if y.op != "detach" else ()
        return current().reading.followed.get(y, own) if y.dtype.is_inexact else ()

    state = _grad_state()
    if not (state.is_enabled or x.is_argument):
        return False
    return any(
        y.op == "input" and y.attr[0] in state.inputs for y in postorder([x.node], edges=edges)
    )


def _call_module(module: Any, /, *args: Any, **kwargs: Any) -> Any:
    refuse_scripted(module)
    before, after = _hooks(module, "_forward_pre_hooks"), _hooks(module, "_forward_hooks")
    if _hooks(module, "_backward_hooks") or _hooks(module, "_backward_pre_hooks"):
        raise KernelError(
            f"this {type(module).__name__} has a backward hook, which a kernel cannot run; "
            "remove the hook, or call the module outside the kernel"
        )
    own(kwargs)
    for key, hook in before:
        if key in module._forward_pre_hooks_with_kwargs:
            args, kwargs = invoke(hook, module, args, kwargs) or (args, kwargs)
        elif (changed := invoke(hook, module, args)) is not None:
            args = changed if isinstance(changed, tuple) else (changed,)
    forward = read_attribute(module, "forward")
    if getattr(forward, "__wrapped__", None) is module:
        raise KernelError(
            f"the `forward` of this {type(module).__name__} calls the module again; "
            "write module.forward = lw.kernel(module.forward)"
        )
    result = invoke(forward, *args, **kwargs)
    shared = getattr(
        sys.modules["torch.nn.modules.module"], "_global_forward_hooks_with_kwargs", ()
    )
    for key, hook in after:
        named = (kwargs,) if key in module._forward_hooks_with_kwargs or key in shared else ()
        changed = invoke(hook, module, args, *named, result)
        result = result if changed is None else changed
    return result


def call_script(script: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A function under `torch.jit.script`, whose signature makes floats of some integers."""
    kinds = {x.name: str(x.type) for x in script.schema.arguments}
    floats = {name for name, kind in kinds.items() if kind in ("float", "Optional[float]")}

    def given(name: str, x: Any) -> Any:
        return invoke(float, x) if x is not None and name in floats else x

    with current().reading.setting(is_scripted=True):
        return invoke(
            function,
            *map(given, [*kinds, *[""] * len(args)], args),
            **{k: given(k, x) for k, x in kwargs.items()},
        )


class _Context:
    """The `ctx` of an `autograd.Function`."""

    def __init__(self, args: Sequence[Any]) -> None:
        self.needs_input_grad = tuple(map(_is_differentiable, args))
        self.saved_tensors: tuple[Any, ...] = ()
        self.save_for_backward = keeps_identity(lambda *saved: self._save(saved))
        self.set_materialize_grads = keeps_identity(lambda _: None)

    def _save(self, saved: tuple[Any, ...]) -> None:
        invoke(setattr, self, "saved_tensors", saved)


def _is_differentiable(x: Any) -> bool:
    return is_whole(x) and x.dtype.kind == "f"


def apply_function(kind: Any, /, *args: Any) -> Any:
    """Its `backward` gives the partial derivatives, if it is linear in the gradient."""
    trace, context = current(), own(_Context(args))
    forward = read_attribute(kind, "forward")
    with trace.reading.setting(no_grad=True):
        if (
            setup := read_attribute(kind, "setup_context")
        ) is torch.autograd.Function.setup_context:
            result = invoke(forward, context, *args)
        else:
            invoke(setup, context, args, result := invoke(forward, *args))
    if not isinstance(result, Value) or result.dtype.kind == "c":
        raise KernelError(f"in a kernel, `{kind.__name__}` must return one real tensor")
    value = derive(builtin("detach", result), [result, *args])
    if any(is_whole(x) and x.inputs != value.inputs for x in args):
        shape_of(value)  # a mask in `backward` needs the shapes, which only this pass can ask for
    if not trace.reading.no_grad:
        trace.reading.followed[value.node] = [x.node for x in args if is_whole(x)]
    if not trace.differentiating or trace.reading.no_grad or value.dtype.kind != "f":
        return value
    gradient = Value(fresh("variable", value.node.dtype, per_element=True), *value.typed)
    unit, gradient.inputs, gradient.is_array = gradient.node, value.inputs, True
    found = invoke(read_attribute(kind, "backward"), context, gradient)
    pairs = []
    for x, share in zip(args, found if isinstance(found, tuple) else (found,), strict=False):
        if share is not None and _is_differentiable(x):
            steps = postorder([as_value(share).node])
            if any(y.op == "reduce" and unit in postorder([y]) for y in steps):
                raise KernelError(
                    f"`{kind.__name__}.backward` reduces its gradient, and a kernel takes only "
                    "one that works element by element; apply it outside the kernel"
                )
            if not _is_linear(as_value(share).node, unit):
                raise KernelError(
                    f"`{kind.__name__}.backward` is not linear in its gradient, so it gives no "
                    "derivative that a kernel can use; apply it outside the kernel"
                )
            (slope,) = rewrite([as_value(share).node], replacements={unit: const(1, unit.dtype)})
            pairs += [cast(x.node, unit.dtype), cast(slope, unit.dtype)]
    attached = build("with_slopes", unit.dtype, value.node, *pairs)
    return derive(Value(attached, *value.typed), [value])


def _is_linear(root: Node, variable: Node) -> bool:
    dependent, linear = {variable}, {variable}
    for x in postorder([root], known={variable}):
        scaled = [arg in dependent for arg in x.args]
        if x.op == "const" and x.attr == 0:
            linear.add(x)
        elif any(scaled):
            dependent.add(x)
            terms = [arg in linear for arg in x.args]
            if (
                (x.op in ("add", "sub", "neg", "cast") and all(terms) and x.dtype.is_inexact)
                or (x.op == "select" and not scaled[0] and all(terms[1:]))
                or (x.op == "mul" and sum(scaled) == 1 and terms[scaled.index(True)])
                or (x.op == "div" and terms[0] and not scaled[1])
            ):
                linear.add(x)
    return root in linear


MEANINGS: dict[object, Callable[..., Any]] = {
    inspect.unwrap(torch.nn.Module.__call__): _call_module,
}
# From PyTorch 2.14 `apply` is written in C, and `wrappers.unwrapped` knows it by its class.
if inspect.ismethod(torch.autograd.Function.apply):
    MEANINGS[torch.autograd.Function.apply.__func__] = apply_function
