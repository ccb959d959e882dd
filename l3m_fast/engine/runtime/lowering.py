"""Teach Numba the records and arrays of `memory`: their types, and the LLVM code for each use."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, imputils
from numba.core.typing import templates
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

HEADER = 24
"""Bytes of a Vec: the address of its elements, its length and its capacity."""

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


class StructType(types.Type):  # type: ignore[misc]
    """A pointer to a record."""

    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        super().__init__(name)
        self.fields = fields
        self.offsets = {}
        end, widest = 0, 1
        for field, kind in fields.items():
            align = min(size_of(kind), 8)
            self.offsets[field] = -(-end // align) * align
            end, widest = self.offsets[field] + size_of(kind), max(widest, align)
        self.size = -(-end // widest) * widest


class VecType(types.Type):  # type: ignore[misc]
    """A pointer to a growable array's header."""

    def __init__(self, item: Any) -> None:
        super().__init__(f"Vec[{item}]")
        self.item = item


def size_of(kind: Any) -> int:
    """Bytes that a field or element takes."""
    if isinstance(kind, StructType):
        return kind.size
    return HEADER if isinstance(kind, VecType) else getattr(kind, "bitwidth", 8) // 8


register_model(StructType)(models.OpaqueModel)
register_model(VecType)(models.OpaqueModel)


@unbox(StructType)  # type: ignore[untyped-decorator]
def _unbox(kind: StructType, record: Any, c: Any) -> Any:
    return NativeValue(c.pyapi.long_as_voidptr(record))


def _tagged(builder: Any, access: Any, owner: str) -> Any:
    """Tag a load or store with the field or element type that it touches.

    LLVM then knows that accesses with different tags never overlap. Otherwise it would read an
    array's address and length again after every write to an element.
    """
    add = builder.module.add_metadata
    node = add([owner, add(["l3m"]), I64(0)])
    access.set_metadata("tbaa", add([node, node, I64(0)]))
    return access


def _offset(builder: Any, pointer: Any, count: Any) -> Any:
    return builder.gep(pointer, [count], inbounds=True)


def _load(context: Any, builder: Any, pointer: Any, kind: Any, owner: str) -> Any:
    if isinstance(kind, StructType | VecType):
        return pointer
    cell = builder.bitcast(pointer, context.get_data_type(kind).as_pointer())
    value = _tagged(builder, builder.load(cell), owner)
    return context.data_model_manager[kind].from_data(builder, value)


def _store(context: Any, builder: Any, pointer: Any, kind: Any, owner: str, value: Any) -> None:
    data = context.data_model_manager[kind].as_data(builder, value)
    _tagged(builder, builder.store(data, builder.bitcast(pointer, data.type.as_pointer())), owner)


class _Vec:
    """Emits the operations on one Vec."""

    def __init__(self, context: Any, builder: Any, kind: VecType, header: Any) -> None:
        self.context, self.builder, self.item, self.header = context, builder, kind.item, header
        self.stride = I64(size_of(kind.item))

    def get(self, word: int, kind: Any = types.int64) -> Any:
        cell = _offset(self.builder, self.header, I64(8 * word))
        return _load(self.context, self.builder, cell, kind, f"header {word} {self.item}")

    def set(self, word: int, value: Any, kind: Any = types.int64) -> None:
        cell = _offset(self.builder, self.header, I64(8 * word))
        _store(self.context, self.builder, cell, kind, f"header {word} {self.item}", value)

    def at(self, index: Any) -> Any:
        data = self.get(0, types.voidptr)
        if isinstance(self.item, StructType | VecType):
            return _offset(self.builder, data, self.builder.mul(index, self.stride))
        typed = self.builder.bitcast(data, self.context.get_data_type(self.item).as_pointer())
        return self.builder.bitcast(_offset(self.builder, typed, index), cgutils.voidptr_t)

    def checked(self, index: Any) -> Any:
        if config.BOUNDSCHECK:
            with cgutils.if_unlikely(
                self.builder, self.builder.icmp_unsigned(">=", index, self.get(1))
            ):
                self.context.call_conv.return_user_exc(self.builder, IndexError, (str(self.item),))
        return self.at(index)

    def read(self, index: Any) -> Any:
        return _load(self.context, self.builder, self.checked(index), self.item, str(self.item))

    def write(self, index: Any, value: Any) -> None:
        _store(self.context, self.builder, self.checked(index), self.item, str(self.item), value)

    def address(self, index: Any) -> Any:
        return self.builder.ptrtoint(self.at(index), I64)

    def reallocate(self, capacity: Any) -> None:
        b = self.builder
        shape = ir.FunctionType(cgutils.voidptr_t, [cgutils.voidptr_t, I64])
        realloc = cgutils.get_or_insert_function(b.module, shape, "PyMem_RawRealloc")
        data = b.call(realloc, [self.get(0, types.voidptr), b.mul(capacity, self.stride)])
        with cgutils.if_unlikely(b, cgutils.is_null(b, data)):
            self.context.call_conv.return_user_exc(b, MemoryError, ())
        self.set(0, data, types.voidptr)
        self.set(2, capacity)

    def stretch(self, size: Any) -> None:
        b = self.builder
        with cgutils.if_unlikely(b, b.icmp_signed(">", size, self.get(2))):
            # An array doubles up to 4 KiB, grows by half up to 128 KiB, and then by an eighth.
            spare = b.ashr(size, I64(3))
            for below, more in ((1 << 17, b.ashr(self.get(1), I64(1))), (1 << 12, self.get(1))):
                spare = b.select(
                    b.icmp_signed("<", b.mul(size, self.stride), I64(below)), more, spare
                )
            wanted = b.add(size, spare)
            # Above 32 MiB, malloc grows a block without copying it. Below, it may copy and keep
            # the old block, so go straight from 3 to 33 MiB. Pages cost nothing until written.
            least, mapped = (
                I64(mebibytes * 2**20 // self.stride.constant) for mebibytes in (3, 33)
            )
            between = b.and_(b.icmp_signed(">", wanted, least), b.icmp_signed("<", wanted, mapped))
            self.reallocate(b.select(between, mapped, wanted))
        self.set(1, size)

    def resize(self, size: Any) -> None:
        b, old = self.builder, self.get(1)
        self.stretch(size)
        with b.if_then(b.icmp_signed(">", size, old)):
            cgutils.memset(b, self.at(old), b.mul(b.sub(size, old), self.stride), 0)

    def append(self, value: Any) -> None:
        last = self.get(1)
        self.stretch(self.builder.add(last, I64(1)))
        self.write(last, value)

    def push(self) -> Any:
        last = self.get(1)
        self.resize(self.builder.add(last, I64(1)))
        return self.at(last)

    def drop(self, count: Any) -> None:
        b = self.builder
        size = b.sub(self.get(1), count)
        cgutils.raw_memmove(b, self.at(I64(0)), self.at(count), size, self.stride)
        self.set(1, size)
        with b.if_then(b.icmp_signed("<", b.mul(size, I64(4)), self.get(2))):
            self.reallocate(size)


def _lower(key: Any, emit: Callable[..., Any], *arguments: Any) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = emit(_Vec(context, builder, signature.args[0], values[0]), *values[1:])
        return context.get_dummy_value() if result is None else result

    imputils.lower_builtin(key, VecType, *arguments)(lower)


def _operator(function: Any, emit: Callable[..., Any], shape: Callable[[Any], Any]) -> None:
    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        def generic(self, args: Any, kws: Any) -> Any:
            if not isinstance(args[0], VecType):
                return None
            result, *rest = shape(args[0].item)
            return result(args[0], *rest)

    templates.infer_global(function)(Template)
    _lower(function, emit, *[types.Any] * (len(shape(None)) - 1))


_operator(len, lambda vec: vec.get(1), lambda item: (types.int64,))
_operator(operator.getitem, _Vec.read, lambda item: (item, types.int64))
_operator(operator.setitem, _Vec.write, lambda item: (types.none, types.int64, item))

_METHODS: dict[str, Callable[[Any], Any]] = {
    "address": lambda item: (types.int64, types.int64),
    "resize": lambda item: (types.none, types.int64),
    "stretch": lambda item: (types.none, types.int64),
    "drop": lambda item: (types.none, types.int64),
    "append": lambda item: (types.none, item),
    "push": lambda item: (item,),
}
for _name, _shape in _METHODS.items():
    _lower(f"Vec.{_name}", getattr(_Vec, _name), *[types.Any] * (len(_shape(None)) - 1))


@templates.infer_getattr
class _VecMethods(templates.AttributeTemplate):  # type: ignore[misc]
    key = VecType

    def generic_resolve(self, vec: VecType, name: str) -> Any:
        if name not in _METHODS:
            return None

        class Template(templates.AbstractTemplate):  # type: ignore[misc]
            key = f"Vec.{name}"

            def generic(self, args: Any, kws: Any) -> Any:
                return templates.signature(*_METHODS[name](vec.item), recvr=vec)

        return types.BoundFunction(Template, vec)


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, record: StructType, name: str) -> Any:
        return record.fields.get(name)


@imputils.lower_getattr_generic(StructType)  # type: ignore[untyped-decorator]
def _get_field(context: Any, builder: Any, kind: StructType, record: Any, name: str) -> Any:
    pointer = _offset(builder, record, I64(kind.offsets[name]))
    return _load(context, builder, pointer, kind.fields[name], f"{kind}.{name}")


@imputils.lower_setattr_generic(StructType)  # type: ignore[untyped-decorator]
def _set_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    kind, given = signature.args
    pointer = _offset(builder, values[0], I64(kind.offsets[name]))
    value = context.cast(builder, values[1], given, kind.fields[name])
    _store(context, builder, pointer, kind.fields[name], f"{kind}.{name}", value)


def _free(context: Any, builder: Any, kind: Any, pointer: Any) -> None:
    if isinstance(kind, StructType):
        for name, field in kind.fields.items():
            _free(context, builder, field, _offset(builder, pointer, I64(kind.offsets[name])))
    elif isinstance(kind, VecType):
        vec = _Vec(context, builder, kind, pointer)
        if isinstance(kind.item, StructType | VecType):
            with cgutils.for_range(builder, vec.get(1)) as loop:
                _free(context, builder, kind.item, vec.at(loop.index))
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
        free = cgutils.get_or_insert_function(builder.module, shape, "PyMem_RawFree")
        builder.call(free, [vec.get(0, types.voidptr)])


def instruction(function: Callable[..., Any]) -> Callable[..., Any]:
    """Declare an operation that kernels can call, written in LLVM.

    `function` takes the arguments' types. It returns a signature and a function that emits code.
    """
    return intrinsic(function)  # type: ignore[no-any-return]


@instruction
def release(typing: Any, kind: Any) -> Any:
    """Free all that a record or Vec owns, and leave it empty."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _free(context, builder, kind, values[0])
        cgutils.memset(builder, values[0], I64(size_of(kind)), 0)

    return types.none(kind), emit


@instruction
def swap(typing: Any, kind: Any, other: Any) -> Any:
    """Exchange the contents of two records or Vecs."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        whole = ir.ArrayType(I8, size_of(kind)).as_pointer()
        left, right = (builder.bitcast(value, whole) for value in values)
        kept = builder.load(left)
        builder.store(builder.load(right), left)
        builder.store(kept, right)

    return types.none(kind, kind), emit


@instruction
def copy(typing: Any, to: Any, source: Any, size: Any) -> Any:
    """Move bytes between addresses."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        to, source = (builder.inttoptr(value, cgutils.voidptr_t) for value in values[:2])
        cgutils.raw_memmove(builder, to, source, values[2], 1)

    return types.none(types.int64, types.int64, types.int64), emit
