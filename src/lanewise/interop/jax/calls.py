"""Where calls on JAX arrays and tracers arrive."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from lanewise.arrays.adapter import CPU
from lanewise.interop.jax import derivatives
from lanewise.interop.jax.primitive import apply_typed
from lanewise.interop.jax.typed import operand_for, present_rules, typed_job
from lanewise.ir.promotion import Rules
from lanewise.kernel.job import Job, Values
from lanewise.kernel.library import Library
from lanewise.variants.variant import MayRaise


class Jax(Library):
    name = "JAX"
    types = (jax.Array,)

    def unwrap(self, value: Any, label: str) -> Any:
        operand = operand_for(jax.typeof(value), label)
        if not isinstance(value, jax.core.Tracer):
            device = min(value.devices(), key=lambda device: device.id)
            operand.device = CPU if device.platform == "cpu" else device.local_hardware_id
        return operand

    def rules(self) -> Rules:
        return present_rules()

    def call(self, job: Job, values: Values, out: Any) -> Any:
        self.refuse_out(out)
        typed = typed_job(job, values)
        try:
            results = apply_typed(typed, values)
        except MayRaise:
            return self.call(job.checked([(typed.call, values)]), values, out)
        return tuple(results) if typed.call.variant.returns_tuple else results[0]

    def foreach(self, job: Job, values: Values, out: Any) -> Any:
        for entry, row in enumerate(job.entries(values).rows()):
            if out is None and not self.claims(row):
                raise TypeError(
                    f"entry {entry} has no JAX array, but another has; "
                    "the arrays of a foreach must come from one library"
                )
        return super().foreach(job, values, out)

    def concatenate(self, parts: Sequence[Any], axis: int) -> Any:
        return jnp.concatenate(parts, axis)

    def refuse_out(self, out: Any) -> None:
        if out is not None:
            raise TypeError("a call on JAX arrays takes no 'out', since they are immutable")


LIBRARY = Jax()
derivatives.register()
