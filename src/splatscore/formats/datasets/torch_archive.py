"""Read a file from `torch.save` without PyTorch, without running code from it, and without loading its tensors."""

import io
import pickle
import struct
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from splatscore.model.arrays import Array
from splatscore.model.errors import InputError

_LARGEST_PICKLE_BYTES = 256 << 20
_LOCAL_HEADER = struct.Struct("<26xHH")
"""The header of a zip member, which ends with the lengths of its name and of its extra field."""
_STORAGE_TYPES = {
    "ByteStorage": "u1",
    "IntStorage": "<i4",
    "LongStorage": "<i8",
    "HalfStorage": "<f2",
    "FloatStorage": "<f4",
    "DoubleStorage": "<f8",
}


class StoredTensor(NamedTuple):
    """Where a tensor's values are in the file. Offsets and strides count elements."""

    file: Path
    header_at: int
    stored_bytes: int
    dtype: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def read(self) -> Array:
        step = np.dtype(self.dtype).itemsize
        count = 1 + sum((side - 1) * stride for side, stride in zip(self.shape, self.strides, strict=True))
        if (
            min(self.offset, *self.strides, 0) < 0
            or min(*self.shape, 1) < 1
            or (self.offset + count) * step > self.stored_bytes
        ):
            raise InputError(f"{self.file}: one of its tensors is empty or lies outside its data. Download it again.")
        with self.file.open("rb") as opened:
            opened.seek(self.header_at)
            opened.seek(sum(_LOCAL_HEADER.unpack(opened.read(_LOCAL_HEADER.size))) + self.offset * step, io.SEEK_CUR)
            data = opened.read(count * step)
        return np.ndarray(self.shape, self.dtype, data, strides=[stride * step for stride in self.strides])


def read_torch_archive(file: Path) -> Any:
    """Give the lists, dicts and plain values in the file, with a `StoredTensor` in place of each tensor."""
    with zipfile.ZipFile(file) as archive:
        members = {member.filename.partition("/")[2]: member for member in archive.infolist()}
        if members["data.pkl"].file_size > _LARGEST_PICKLE_BYTES:
            raise InputError(f"{file}: its list of contents is past the limit of 256 MiB. Split it into smaller files.")
        if any(member.compress_type != zipfile.ZIP_STORED for member in members.values()):
            raise InputError(f"{file}: it was compressed after torch.save wrote it. Give the original file.")
        return _Unpickler(archive.read(members["data.pkl"]), file, members).load()


class _Unpickler(pickle.Unpickler):
    """Refuses every class and function except those that stand for a tensor."""

    def __init__(self, data: bytes, file: Path, members: dict[str, zipfile.ZipInfo]) -> None:
        super().__init__(io.BytesIO(data))
        self.file, self.members = file, members

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in _STORAGE_TYPES:
            return _STORAGE_TYPES[name]
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            # A new function each time, because a pickle can set attributes on whatever it is given.
            return lambda storage, *layout: StoredTensor._make((*storage, *layout[:3]))
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        raise InputError(
            f"{self.file}: it holds more than tensors and plain values ({module}.{name}), and loading that could run "
            "code. Give the chunks as the benchmark ships them."
        )

    def persistent_load(self, storage: Any) -> tuple[Path, int, int, str]:
        _, dtype, key, *_ = storage
        if dtype not in _STORAGE_TYPES.values():
            raise pickle.UnpicklingError("a tensor has an unknown type")
        member = self.members[f"data/{key}"]
        return self.file, member.header_offset, member.file_size, dtype
