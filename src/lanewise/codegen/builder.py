"""A small typed builder of LLVM's textual IR.

Every name in the text is made here, from a counter or from our own constants, so nothing that a
user wrote can become syntax.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lanewise.codegen.target import Target
from lanewise.ir.dtypes import DType
from lanewise.tuples import NamedTuple

_FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}
_MANGLED = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64", "ptr": "p0"}


class Type(NamedTuple):
    """A scalar type, or with several lanes a vector of it."""

    scalar: str
    lanes: int = 1

    def __str__(self) -> str:
        return self.scalar if self.lanes == 1 else f"<{self.lanes} x {self.scalar}>"

    def by(self, lanes: int) -> Type:
        """The same scalar type with another number of lanes."""
        return Type(self.scalar, lanes)

    @property
    def is_float(self) -> bool:
        return self.scalar in _FLOAT_BITS

    @property
    def bits(self) -> int:
        """The size of one lane of a number type."""
        return _FLOAT_BITS.get(self.scalar) or int(self.scalar[1:])

    @property
    def mangled(self) -> str:
        """The suffix that selects an intrinsic's overload."""
        scalar = _MANGLED.get(self.scalar, self.scalar)
        return scalar if self.lanes == 1 else f"v{self.lanes}{scalar}"


VOID, I1, I8, I32, I64 = (Type(name) for name in ("void", "i1", "i8", "i32", "i64"))
F32, F64 = Type("float"), Type("double")
PTR, GLOBAL_PTR, SHARED_PTR = Type("ptr"), Type("ptr addrspace(1)"), Type("ptr addrspace(3)")


def integer(bits: int, lanes: int = 1) -> Type:
    return Type(f"i{bits}", lanes)


def raw_type(dtype: DType, lanes: int = 1) -> Type:
    """The integer type that holds an element, or one part of a complex one, as stored."""
    return integer(dtype.part.bits, lanes)


def structure(fields: Sequence[Type]) -> Type:
    return Type("{" + ", ".join(map(str, fields)) + "}")


class Val(NamedTuple):
    """A register or constant; as text, an operand with its type."""

    ref: str
    type: Type

    def __str__(self) -> str:
        return f"{self.type} {self.ref}"


def constant(type: Type, value: float) -> Val:
    """A number that the type holds exactly, in every lane."""
    if type.is_float:
        text = "0x" + struct.pack(">d", value).hex().upper()
    else:
        text = str(int(value) & ((1 << type.bits) - 1))
    return Val(text if type.lanes == 1 else f"splat ({type.scalar} {text})", type)


def undefined(type: Type) -> Val:
    """A value that is never looked at."""
    return Val("undef", type)


class Phi:
    """A merge of values, to which incoming edges can be added later."""

    def __init__(self, value: Val) -> None:
        self.value = value
        self._edges: list[str] = []

    def add(self, value: Val, block: str) -> None:
        assert value.type == self.value.type, (value, self.value)
        self._edges.append(f"[{value.ref}, %{block}]")

    def __str__(self) -> str:
        return f"  {self.value.ref} = phi {self.value.type} {', '.join(self._edges)}"


class Module:
    """Functions and constants for one target; `str` gives the text."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._functions: list[Function] = []
        self._lines: dict[str, None] = {}
        self._names: dict[str, str] = {}

    def function(
        self, name: str, parameters: Sequence[Type], returns: Type = VOID, *, prefix: str = ""
    ) -> Function:
        """Starts an exported function. `prefix` is its calling convention, such as ptx_kernel."""
        function = Function(self, parameters, returns, name, prefix)
        self._functions.append(function)
        return function

    def declare(self, line: str) -> None:
        """Adds a line at the top level, once."""
        self._lines[line] = None

    def private(self, function: Function) -> str:
        """Adds a finished, unnamed function and returns its name. Equal functions are shared."""
        text = str(function)
        if text not in self._names:
            self._names[text] = function.name = f"outlined{len(self._names)}"
            self._functions.append(function)
        return self._names[text]

    def table(self, values: Sequence[Val]) -> Val:
        """A pointer to a constant array. Equal arrays are shared."""
        text = f"[{len(values)} x {values[0].type}] [{', '.join(map(str, values))}]"
        name = self._names.setdefault(text, f"table{len(self._names)}")
        space = "addrspace(1) " if self.target.is_gpu else ""
        self.declare(f"@{name} = internal {space}constant {text}, align 16")
        return Val(f"@{name}", GLOBAL_PTR if self.target.is_gpu else PTR)

    def __str__(self) -> str:
        parts = [f'target triple = "{self.target.triple}"', *self._lines]
        return "\n".join([*parts, *map(str, self._functions), ""])


class Function:
    """A function being written. Instructions go at the end of the current block."""

    def __init__(
        self,
        module: Module,
        parameters: Sequence[Type],
        returns: Type = VOID,
        name: str = "",
        prefix: str = "internal",
    ) -> None:
        self.module = module
        self.target = module.target
        self.name = name
        self.returns = returns
        self.parameters = [Val(f"%p{i}", type) for i, type in enumerate(parameters)]
        self.attributes = ["nounwind"]
        self.block = "entry"
        self._prefix = prefix
        self._lines: list[str | Phi] = ["entry:"]
        self._count = 0

    def __str__(self) -> str:
        head = f"{self._prefix} {self.returns} @{self.name}({', '.join(map(str, self.parameters))})"
        body = "\n".join(map(str, self._lines))
        return f"define {head} {' '.join(self.attributes)} {{\n{body}\n}}"

    def emit(self, type: Type, text: str) -> Val:
        """Appends any instruction, and returns its result."""
        if type == VOID:
            self._lines.append(f"  {text}")
            return undefined(VOID)
        self._count += 1
        self._lines.append(f"  %v{self._count} = {text}")
        return Val(f"%v{self._count}", type)

    # Arithmetic. A Python number in place of a second operand takes the first one's type.

    def binary(self, opcode: str, a: Val, b: Val | float) -> Val:
        return self.emit(a.type, f"{opcode} {a}, {_like(a, b).ref}")

    def compare(self, predicate: str, a: Val, b: Val | float) -> Val:
        opcode = "fcmp" if a.type.is_float else "icmp"
        return self.emit(I1.by(a.type.lanes), f"{opcode} {predicate} {a}, {_like(a, b).ref}")

    def compare_size(self, predicate: str, x: Val, bound: float) -> Val:
        """Compares |x| with a positive finite constant.

        The GPU's `abs` is free within a comparison. gpu/errata.py replaces it everywhere else.
        """
        if not self.target.is_gpu or x.type.scalar != "float":
            return self.compare(predicate, self.overloaded("fabs", x), bound)
        test = f"setp.{predicate[1:]}.f32 $0, size, 0f{struct.pack('>f', bound).hex().upper()};"
        text = f'asm "{{ .reg .f32 size; abs.f32 size, $1; {test} }}", "=b,f"'
        return self.pack([self.call(text, I1, [lane]) for lane in self.split(x, 1)])

    def negated(self, x: Val) -> Val:
        if x.type.is_float:
            return self.emit(x.type, f"fneg {x}")
        return self.binary("sub", constant(x.type, 0), x)

    def select(self, condition: Val, a: Val, b: Val | float) -> Val:
        if self.target.is_gpu and a.type.scalar == "i8" and condition.type.lanes > 1:
            # LLVM 22's NVPTX back end aborts on some selects of vectors of bytes.
            lanes = zip(*(self.split(x, 1) for x in (condition, a, _like(a, b))), strict=True)
            return self.pack([self.select(*operands) for operands in lanes])
        return self.emit(a.type, f"select {condition}, {a}, {_like(a, b)}")

    def convert(self, opcode: str, value: Val, type: Type) -> Val:
        return value if value.type == type else self.emit(type, f"{opcode} {value} to {type}")

    def bitcast(self, value: Val, type: Type) -> Val:
        return self.convert("bitcast", value, type)

    def resize(self, value: Val, bits: int, *, signed: bool = False) -> Val:
        """Extends or truncates an integer."""
        opcode = "trunc" if bits < value.type.bits else "sext" if signed else "zext"
        return self.convert(opcode, value, integer(bits, value.type.lanes))

    def call(self, callee: str, returns: Type, arguments: Sequence[Val]) -> Val:
        """Calls a function by its reference: `@name`, or a register that holds a pointer."""
        return self.emit(returns, f"call {returns} {callee}({', '.join(map(str, arguments))})")

    def intrinsic(self, name: str, returns: Type, *arguments: Val) -> Val:
        """Calls `llvm.<name>`."""
        types = ", ".join(str(argument.type) for argument in arguments)
        self.module.declare(f"declare {returns} @llvm.{name}({types})")
        return self.call(f"@llvm.{name}", returns, arguments)

    def overloaded(self, name: str, *arguments: Val) -> Val:
        """Calls an intrinsic that is overloaded on, and returns, its first argument's type."""
        type = arguments[0].type
        return self.intrinsic(f"{name}.{type.mangled}", type, *arguments)

    # Memory.

    def offset(self, pointer: Val, count: Val | int, step: Type = I8) -> Val:
        """A pointer moved by a signed number of bytes, or of `step`s."""
        index = count if isinstance(count, Val) else constant(I64, count)
        return self.emit(pointer.type, f"getelementptr {step}, {pointer}, {index}")

    def variable(self, type: Type) -> Val:
        """Room for a value, which the GPU keeps in registers. Ask for it before any branch."""
        assert self.block == "entry"
        return self.emit(PTR, f"alloca {type}, align 16")

    def load(self, type: Type, pointer: Val, align: int, *, invariant: bool = False) -> Val:
        """Reads memory; `invariant` promises that nothing writes it while the code runs."""
        hint = ", !invariant.load !{}" if invariant else ""
        return self.emit(type, f"load {type}, {pointer}, align {align}{hint}")

    def store(self, value: Val, pointer: Val, align: int) -> None:
        self.emit(VOID, f"store {value}, {pointer}, align {align}")

    # Vectors. A scalar serves as a vector of one lane.

    def extract(self, vector: Val, lane: int) -> Val:
        if vector.type.lanes == 1:
            return vector
        return self.emit(vector.type.by(1), f"extractelement {vector}, i32 {lane}")

    def pack(self, scalars: Sequence[Val]) -> Val:
        """The vector of these lanes."""
        if len(scalars) == 1:
            return scalars[0]
        vector = Val("poison", scalars[0].type.by(len(scalars)))
        for lane, scalar in enumerate(scalars):
            vector = self.emit(vector.type, f"insertelement {vector}, {scalar}, i32 {lane}")
        return vector

    def shuffle(self, a: Val, b: Val | None, lanes: Sequence[int]) -> Val:
        """The given lanes of `a` followed by `b`."""
        if a.type.lanes == 1 or len(lanes) == 1:
            sources, width = (a, b or a), a.type.lanes
            return self.pack([self.extract(sources[i // width], i % width) for i in lanes])
        mask = ", ".join(f"i32 {lane}" for lane in lanes)
        text = f"shufflevector {a}, {b or Val('poison', a.type)}, <{len(lanes)} x i32> <{mask}>"
        return self.emit(a.type.by(len(lanes)), text)

    def splat(self, value: Val, lanes: int) -> Val:
        """A scalar in every lane; a value that has these lanes already is returned as it is."""
        if value.type.lanes == lanes:
            return value
        assert value.type.lanes == 1, value
        type = value.type.by(lanes)
        if value.ref == "undef":
            return undefined(type)
        if not value.ref.startswith("%"):
            return Val(f"splat ({value})", type)
        first = self.emit(type, f"insertelement {type} poison, {value}, i32 0")
        mask = f"{I32.by(lanes)} zeroinitializer"
        return self.emit(type, f"shufflevector {first}, {type} poison, {mask}")

    def split(self, vector: Val, lanes: int) -> list[Val]:
        """A vector in pieces of `lanes` lanes."""
        if vector.type.lanes == lanes:
            return [vector]
        starts = range(0, vector.type.lanes, lanes)
        return [self.shuffle(vector, None, range(start, start + lanes)) for start in starts]

    def join(self, pieces: Sequence[Val]) -> Val:
        """The inverse of `split`, for a number of pieces that is a power of two."""
        if pieces[0].type.lanes == 1:
            return self.pack(pieces)
        while len(pieces) > 1:
            lanes = range(2 * pieces[0].type.lanes)
            pieces = [
                self.shuffle(a, b, lanes) for a, b in zip(pieces[::2], pieces[1::2], strict=True)
            ]
        return pieces[0]

    # Control flow.

    def label(self) -> str:
        """A new block's name, to be given to `begin`."""
        self._count += 1
        return f"b{self._count}"

    def begin(self, label: str) -> None:
        self._lines.append(f"{label}:")
        self.block = label

    def jump(self, label: str) -> None:
        self.emit(VOID, f"br label %{label}")

    def branch(self, condition: Val, yes: str, no: str, *, unlikely: bool = False) -> None:
        hint = ', !prof !{!"branch_weights", i32 1, i32 100000}' if unlikely else ""
        self.emit(VOID, f"br {condition}, label %{yes}, label %{no}{hint}")

    def phi(self, type: Type, *edges: tuple[Val, str]) -> Phi:
        """A merge, at the start of a block."""
        self._count += 1
        phi = Phi(Val(f"%v{self._count}", type))
        for edge in edges:
            phi.add(*edge)
        self._lines.append(phi)
        return phi

    @contextmanager
    def when(self, condition: Val, *, unlikely: bool = False) -> Iterator[Conditional]:
        """What is emitted inside runs only if the condition holds."""
        inside, after = self.label(), self.label()
        conditional = Conditional(self)
        self.branch(condition, inside, after, unlikely=unlikely)
        self.begin(inside)
        yield conditional
        conditional.taken = self.block
        self.jump(after)
        self.begin(after)

    @contextmanager
    def counting(self, end: Val, step: int = 1, start: Val | None = None) -> Iterator[Val]:
        """What is emitted inside runs for each index in a range, which may be empty."""
        first = start or constant(end.type, 0)
        entry, body, after = self.block, self.label(), self.label()
        self.branch(self.compare("slt", first, end), body, after)
        self.begin(body)
        index = self.phi(end.type, (first, entry))
        yield index.value
        following = self.binary("add", index.value, step)
        index.add(following, self.block)
        self.branch(self.compare("slt", following, end), body, after)
        self.begin(after)

    @contextmanager
    def repeat(self, count: Val) -> Iterator[Val]:
        """What is emitted inside runs `count` times, which is at least 1. It may open with phis."""
        before, head, after = self.block, self.label(), self.label()
        self.jump(head)
        self.begin(head)
        turn = self.phi(count.type, (constant(count.type, 0), before))
        yield turn.value
        following = self.binary("add", turn.value, 1)
        turn.add(following, self.block)
        self.branch(self.compare("ult", following, count), head, after)
        self.begin(after)

    def finish(self, value: Val | None = None) -> None:
        """Returns from the function."""
        self.emit(VOID, f"ret {value or VOID}")


class Conditional:
    """The two ways to the end of a `when` block."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self.skipped = self.taken = function.block

    def merge(self, inside: Val, otherwise: Val | None = None) -> Val:
        """A value from inside the block, for use after it. Call this straight after the block."""
        if otherwise is None:
            # A GPU's assembler would hold an undefined register from the start, and round any loop.
            is_gpu = self._function.target.is_gpu
            otherwise = constant(inside.type, 0) if is_gpu else undefined(inside.type)
        edges = (inside, self.taken), (otherwise, self.skipped)
        return self._function.phi(inside.type, *edges).value


def _like(model: Val, value: Val | float) -> Val:
    if not isinstance(value, Val):
        return constant(model.type, value)
    assert value.type == model.type, (model, value)
    return value
