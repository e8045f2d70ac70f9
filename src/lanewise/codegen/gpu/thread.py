"""What one GPU thread can do beyond arithmetic. All of PTX's peculiarities are here."""

from __future__ import annotations

from lanewise.codegen.builder import I32, PTR, SHARED_PTR, VOID, Module, Type, Val, constant

ENTRY = "lanewise_kernel"


class Thread:
    """Starts a kernel of `threads` threads a block, whose one argument has `argument_bytes`.

    The grid code reaches the hardware through this class alone, so a subclass can build the same
    kernels for another machine.
    """

    def __init__(self, module: Module, threads: int, argument_bytes: int) -> None:
        by_value = Type(f'ptr byval([{argument_bytes} x i8]) align 8 "nvvm.grid_constant"')
        self.function = module.function(ENTRY, [by_value], prefix="ptx_kernel")
        self.function.attributes += ["convergent", f'"nvvm.maxntid"="{threads}"']
        self.argument = Val(self.function.parameters[0].ref, PTR)
        self.index = self.function.intrinsic("nvvm.read.ptx.sreg.tid.x", I32)
        self.block = self.function.intrinsic("nvvm.read.ptx.sreg.ctaid.x", I32)

    def shared_memory(self, size: int) -> Val:
        """The block's shared memory, aligned to 16 bytes. A kernel asks once."""
        line = f"@shared = internal addrspace(3) global [{size} x i8] undef, align 16"
        self.function.module.declare(line)
        return Val("@shared", SHARED_PTR)

    def barrier(self) -> None:
        """Waits for the whole block. Every thread must come to the same barrier."""
        self.function.intrinsic("nvvm.barrier.cta.sync.aligned.all", VOID, constant(I32, 0))

    def load(self, type: Type, pointer: Val, align: int) -> Val:
        # Not marked invariant: an output may be an input, and the load must stay before the store.
        return self.function.load(type, pointer, align)

    def store(self, value: Val, pointer: Val, align: int) -> None:
        self.function.store(value, pointer, align)

    def leave_unless(self, condition: Val) -> None:
        function = self.function
        stay, leave = function.label(), function.label()
        function.branch(condition, stay, leave)
        function.begin(leave)
        function.finish()
        function.begin(stay)
