"""A computation in Moose's file formats."""

import os
import pathlib

from pymoose import _native
from pymoose.computation.computation import Computation, Inspectable


class MooseComputation(Inspectable):
    """Bytes and files are MessagePack, whatever a file's extension."""

    def __init__(self, computation: Computation) -> None:
        self._computation = computation

    def traced(self) -> Computation:
        return self._computation

    @classmethod
    def from_bytes(cls, bytes: bytes) -> "MooseComputation":
        return cls(Computation(_native.Graph.read(bytes, "msgpack", "computation")))

    @classmethod
    def from_textual(cls, text: str) -> "MooseComputation":
        return cls(Computation(_native.Graph.read(text, "textual", "computation.moose")))

    @classmethod
    def from_disk(cls, path: str | os.PathLike[str]) -> "MooseComputation":
        try:
            data = pathlib.Path(path).read_bytes()
        except OSError as error:
            raise RuntimeError(str(error)) from error
        return cls(Computation(_native.Graph.read(data, "msgpack", os.fspath(path))))

    def to_bytes(self) -> bytes:
        return self._computation.graph.write("msgpack")

    def to_disk(self, path: str | os.PathLike[str]) -> None:
        try:
            pathlib.Path(path).write_bytes(self.to_bytes())
        except OSError as error:
            raise RuntimeError(str(error)) from error
