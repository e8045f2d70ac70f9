"""What one GPU thread can do beyond arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy

from lanewise.codegen.builder import (
    I32,
    PTR,
    SHARED_PTR,
    VOID,
    Function,
    Module,
    Type,
    Val,
    constant,
)
from lanewise.layout.walk import WARP

ENTRY = "lanewise_kernel"

_REGISTER_CLASSES = {16: "h", 32: "r", 64: "l"}


class Thread:
    """Starts a kernel whose one argument has `argument_bytes`. `registers` is a cap, or 0.

    The grid code reaches the hardware through this class alone, so a subclass can build the same
    kernels for another machine.
    """

    def __init__(self, module: Module, argument_bytes: int, threads: int, registers: int) -> None:
        by_value = Type(f"ptr byval([{argument_bytes} x i8]) align 8")
        self._enter(module.function(ENTRY, [by_value], prefix="ptx_kernel"))
        # LLVM 20 reads these only as annotations, which later releases turn into attributes.
        limit = f'!"maxnreg", i32 {registers}' if registers else f'!"maxntidx", i32 {threads}'
        module.declare("!nvvm.annotations = !{!0}")
        module.declare(f'!0 = !{{ptr @{ENTRY}, {limit}, !"grid_constant", !{{i32 1}}}}')

    def _enter(self, function: Function) -> None:
        self.function = function
        function.attributes += ["convergent"]
        self.argument = Val(function.parameters[0].ref, PTR)
        self.index = function.intrinsic("nvvm.read.ptx.sreg.tid.x", I32)
        self.block = function.intrinsic("nvvm.read.ptx.sreg.ctaid.x", I32)

    def call(self, emit: Callable[[Thread], None]) -> None:
        """Runs what `emit` writes as a function, so that it takes no registers from its caller."""
        caller, inner = self.function, copy(self)
        inner._enter(Function(caller.module, [each.type for each in caller.parameters]))
        inner.function.attributes += ["noinline"]
        emit(inner)
        caller.call(f"@{caller.module.private(inner.function)}", VOID, caller.parameters)

    def shared_memory(self, size: int) -> Val:
        """The block's shared memory, aligned to 16 bytes. A kernel asks once."""
        line = f"@shared = internal addrspace(3) global [{size} x i8] undef, align 16"
        self.function.module.declare(line)
        return Val("@shared", SHARED_PTR)

    def dynamic_memory(self) -> Val:
        """The shared memory whose size the launch gives. A kernel that uses it has no other."""
        self.function.module.declare("@dynamic = external addrspace(3) global [0 x i8], align 16")
        return Val("@dynamic", SHARED_PTR)

    def prefetch(self, pointer: Val) -> None:
        """Starts to bring global memory into the cache that all blocks share."""
        if self.function.target.is_gpu:
            self.function.call('asm sideeffect "prefetch.global.L2 [$0];", "l"', VOID, [pointer])

    def barrier(self) -> None:
        """Waits for the whole block. Every thread must come to the same barrier."""
        self.function.intrinsic("nvvm.barrier0", VOID)

    def warp(self) -> Val:
        """The warp's number in its block. Every thread of the warp must ask at the same place.

        Read from the first thread, it is known to the assembler to be the same in all. Loops that
        depend on it alone then need no second copy of each exchange for a warp that has parted.
        """
        number = self.function.binary("udiv", self.index, WARP)
        if not self.function.target.is_gpu:
            return number
        everyone, *how = (constant(I32, each) for each in (-1, 0, WARP - 1))
        return self.function.intrinsic("nvvm.shfl.sync.idx.i32", I32, everyone, number, *how)

    def exchange(self, value: Val, distance: int) -> Val:
        """The value of the thread whose place in the warp differs in the bits of `distance`.

        Its lanes have 32 or 64 bits. Every thread of the warp must come to the same exchange.
        """
        function = self.function
        words = function.bitcast(value, I32.by(value.type.lanes * value.type.bits // 32))
        return function.bitcast(self._exchange_words(words, distance), value.type)

    def _exchange_words(self, words: Val, distance: int) -> Val:
        function = self.function
        everyone, *how = (constant(I32, each) for each in (-1, distance, WARP - 1))
        return function.pack(
            [
                function.intrinsic("nvvm.shfl.sync.bfly.i32", I32, everyone, word, *how)
                for word in function.split(words, 1)
            ]
        )

    def load(self, type: Type, pointer: Val, align: int) -> Val:
        # Not marked invariant: an output may be an input, and the load must stay before the store.
        return self.function.load(type, pointer, align)

    def store(self, value: Val, pointer: Val, align: int) -> None:
        function, size = self.function, value.type.bits // 8
        if align >= size:
            function.store(value, pointer, align)
            return
        for lane, number in enumerate(function.split(value, 1)):
            for start in range(0, size, align):
                piece = self._low_bytes(function.binary("lshr", number, 8 * start), align)
                function.store(piece, function.offset(pointer, lane * size + start), align)

    def _low_bytes(self, number: Val, count: int) -> Val:
        """Truncates with a mask that LLVM cannot drop.

        Asked to store the low bytes of a register that holds a float, NVIDIA's assembler (13.0)
        converts the float to an integer instead.
        """
        if self.function.target.is_gpu:
            bits, mask = number.type.bits, (1 << 8 * count) - 1
            register = _REGISTER_CLASSES[bits]
            text = f'asm "and.b{bits} $0, $1, {mask};", "={register},{register}"'
            number = self.function.call(text, number.type, [number])
        return self.function.resize(number, 8 * count)

    def disguised(self, value: Val) -> Val:
        """A copy that LLVM cannot tell from another value.

        What is computed from each copy is computed anew, rather than held in registers meanwhile.
        """
        function, bits = self.function, value.type.lanes * value.type.bits
        if not function.target.is_gpu or bits < 32:
            return value
        words = function.split(function.bitcast(value, I32.by(bits // 32)), 1)
        text = 'asm sideeffect "mov.b32 $0, $1;", "=r,r"'
        copies = function.pack([function.call(text, I32, [word]) for word in words])
        return function.bitcast(copies, value.type)

    def leave_unless(self, condition: Val) -> None:
        function = self.function
        stay, leave = function.label(), function.label()
        function.branch(condition, stay, leave)
        function.begin(leave)
        function.finish()
        function.begin(stay)
