"""Records and growable arrays that kernels and Python share.

A `Struct` is a C struct declared by annotations and passed as one pointer; all zeros is a valid,
empty one. A `Vec` is a growable array inside it. Numba's own records of arrays count references at
every field access, and an array in one grows only by being copied; docs/compiling.md has the cost.
The classes here are Python's view of that memory, and `lowering` has the kernels' view.
"""

import ctypes
from functools import cache
from typing import Any, ClassVar, Generic, Self, TypeVar, get_type_hints

import numpy as np
from numba.np.numpy_support import as_dtype
from numpy.typing import ArrayLike, NDArray

from l3m_fast.engine.runtime.jit import numba_type
from l3m_fast.engine.runtime.lowering import HEADER, StructType, VecType, size_of

T = TypeVar("T")

_realloc = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)(
    ("PyMem_RawRealloc", ctypes.pythonapi)
)
_ANY_LENGTH = ctypes.c_char * (1 << 48)
"""One type for all views: ctypes takes tens of microseconds to make one for each length."""


def _allocate(address: int, size: int) -> int:
    moved: int | None = _realloc(address, size)
    if moved is None:
        raise MemoryError
    return moved


class Vec(Generic[T]):
    """A growable array. Growing may move it, which invalidates any address or record in it."""

    __slots__ = ("_header", "_type")

    numba_type_of = VecType

    def __init__(self, vec_type: VecType, address: int) -> None:
        self._type = vec_type.item
        self._header = (ctypes.c_int64 * (HEADER // 8)).from_address(address)

    def __len__(self) -> int:
        return int(self._header[1])

    def __getitem__(self, index: int) -> T:
        if not 0 <= index < len(self):
            raise IndexError(index)
        return _read(self._type, self.address(index))  # type: ignore[no-any-return]

    def __setitem__(self, index: int, value: T) -> None:
        self.view()[index] = value

    def address(self, index: int) -> int:
        """Where an element lies in memory."""
        return int(self._header[0]) + index * size_of(self._type)

    def resize(self, size: int) -> None:
        """Set the length; new elements are zero."""
        old = len(self)
        self.stretch(size)
        if size > old:
            ctypes.memset(self.address(old), 0, (size - old) * size_of(self._type))

    def stretch(self, size: int) -> None:
        """Set the length; new elements are not initialised."""
        if size > self._header[2]:
            self._header[0] = _allocate(self._header[0], size * size_of(self._type))
            self._header[2] = size
        self._header[1] = size

    def append(self, value: T) -> None:
        """Add a number at the end."""
        self.stretch(len(self) + 1)
        self[len(self) - 1] = value

    def push(self) -> T:
        """Add an empty element at the end, and return it."""
        self.resize(len(self) + 1)
        return self[len(self) - 1]

    def drop(self, count: int) -> None:
        """Remove the first elements, and give back memory if most is unused. Kernels only."""
        raise NotImplementedError

    def view(self) -> NDArray[Any]:
        """The elements as an array, valid until the next growth. Python only."""
        memory: Any = _ANY_LENGTH.from_address(self._header[0])
        return np.frombuffer(memory, _dtype(self._type), len(self))

    def assign(self, values: ArrayLike) -> None:
        """Replace the numbers. Python only."""
        flat = np.ravel(values)
        self.stretch(len(flat))
        self.view()[:] = flat

    def tobytes(self) -> bytes:
        """A copy of the memory. Python only."""
        return ctypes.string_at(self._header[0], len(self) * size_of(self._type))


class Struct(int):
    """A record whose fields are its annotations: numbers, `Vec`s and other records, inline.

    In Python it is its own address, which makes it as cheap to pass to a kernel as a number.
    """

    _numba_type_: ClassVar[StructType]

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls)
        fields = {name: numba_type(hints[name]) for name in cls.__annotations__}
        cls._numba_type_ = StructType(cls.__name__, fields)
        _CLASSES[cls._numba_type_] = cls
        for name, field in fields.items():
            setattr(cls, name, _property(field, cls._numba_type_.offsets[name]))

    @classmethod
    def create(cls) -> Self:
        """An empty record. It is freed with this object, but its arrays only by `release`."""
        memory = ctypes.create_string_buffer(size_of(cls._numba_type_))
        record = cls(ctypes.addressof(memory))
        vars(record)["_memory"] = memory
        return record


_CLASSES: dict[StructType, type[Struct]] = {}


@cache
def _dtype(field: Any) -> np.dtype[Any]:
    if not isinstance(field, StructType):
        return np.dtype(as_dtype(field))
    names = [n for n, f in field.fields.items() if not isinstance(f, StructType | VecType)]
    formats = [as_dtype(field.fields[name]) for name in names]
    offsets = [field.offsets[name] for name in names]
    return np.dtype(
        {"names": names, "formats": formats, "offsets": offsets, "itemsize": field.size}
    )


@cache
def _c_type(field: Any) -> Any:
    return np.ctypeslib.as_ctypes_type(as_dtype(field))


def _cell(field: Any, address: int) -> Any:
    return _c_type(field).from_address(address)


def _read(field: Any, address: int) -> Any:
    if isinstance(field, StructType):
        return _CLASSES[field](address)
    return Vec(field, address) if isinstance(field, VecType) else _cell(field, address).value


def _property(field: Any, offset: int) -> property:
    def write(record: Struct, value: Any) -> None:
        _cell(field, record + offset).value = value

    return property(lambda record: _read(field, record + offset), write)


def dump(value: Any) -> Any:
    """All that a record or Vec holds, as plain Python values, for `restore` in this release."""
    if isinstance(value, Struct):
        return [dump(getattr(value, name)) for name in value._numba_type_.fields]
    if not isinstance(value, Vec):
        return value
    return value.tobytes() if _is_flat(value._type) else [dump(value[i]) for i in range(len(value))]


def restore(target: Any, saved: Any) -> None:
    """Fill an empty record or Vec from a `dump`."""
    if isinstance(target, Struct):
        for name, part in zip(target._numba_type_.fields, saved, strict=True):
            if isinstance(part, list | bytes):
                restore(getattr(target, name), part)
            else:
                setattr(target, name, part)
    elif isinstance(saved, bytes):
        target.stretch(len(saved) // size_of(target._type))
        ctypes.memmove(target.address(0), saved, len(saved))
    else:
        target.resize(len(saved))
        for index, part in enumerate(saved):
            restore(target[index], part)


def _is_flat(kind: Any) -> bool:
    if isinstance(kind, StructType):
        return all(map(_is_flat, kind.fields.values()))
    return not isinstance(kind, VecType)
