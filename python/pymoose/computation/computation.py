"""A traced computation, and what can be asked of any computation."""

import abc
import collections
import contextlib
import functools
import os
import pathlib
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pymoose import _arrays, _commands, _native, _storage
from pymoose._progress import Gauge, Progress
from pymoose.computation.placements import HostPlacement, role_name
from pymoose.computation.reports import Rehearsal, Rehearsed, Report

Presenter = Callable[[_arrays.Array], Any]  # Gives an output its labels.

_MOST_PROGRAMS = 32
_MOST_OPERATIONS_DRAWN = 500

_programs: collections.OrderedDict[tuple[str, str], _native.Program] = collections.OrderedDict()
_programs_lock = threading.Lock()


class Inspectable(abc.ABC):
    """What a decorated function and its trace both offer."""

    @abc.abstractmethod
    def traced(self) -> "Computation": ...

    def to_textual(self) -> str:
        """The program in the text format."""
        return self.traced().graph.write("textual").decode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a `.moose` file: the very program that workers get, for owners to review."""
        pathlib.Path(path).write_bytes(self.traced().graph.write("textual"))

    def to_dot(self) -> str:
        """The graph, for Graphviz."""
        return self.traced().graph.dot()

    def cost(self, arguments: Mapping[str, Any] | None = None) -> Report:
        """Rounds and bytes for each operation and party. A tuple stands for an array's shape."""
        traced = self.traced()
        with traced.locating():
            return Report(traced.program.cost(traced.shapes(arguments or {})))

    def disclosure(self, host: str | HostPlacement | None = None) -> Report:
        """Who learns what, as `moose review` tells the owners; with `host`, from its side."""
        side = [] if host is None else [f"--as={role_name(host)}"]
        traced = self.traced()
        with tempfile.TemporaryDirectory() as folder, traced.locating():
            # A review dials nobody, but a session must have endpoints.
            endpoints = {role: f"127.0.0.1:{i}" for i, role in enumerate(traced.program.roles, 1)}
            session = pathlib.Path(folder, "session.toml")
            _commands.write_session(session, endpoints)
            return Report(traced.command("review", f"--session={session}", *side))

    def rehearse(
        self, arguments: Mapping[str, Any] | None = None, storage: _storage.Contents | None = None
    ) -> Rehearsal:
        """Runs in the clear, in fixed point and in float64, to help choose a precision."""
        traced = self.traced()
        with traced.running(None, lambda: None) as tick:
            roles = [*traced.program.roles, *map(role_name, storage or {})]
            storages = _storage.open_storages(roles, storage)
            rows, table, failure = _native.rehearse(
                traced.program, traced.tensors(arguments or {}), storages, tick
            )
        operations = [Rehearsed(*row) for row in rows]
        return Rehearsal(operations, traced.graph.locate(failure) or None, table)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        graph = self.traced().graph
        if len(graph) > _MOST_OPERATIONS_DRAWN:
            return {"text/plain": f"{graph.file}: {len(graph)} operations, too many to draw"}
        bundle = {"text/plain": graph.write("textual").decode()}
        if dot := shutil.which("dot"):
            command = [dot, "-Tsvg"]
            svg = subprocess.run(
                command, input=graph.dot().encode(), capture_output=True, check=True
            )
            bundle["image/svg+xml"] = svg.stdout.decode()
        return bundle


class Computation(Inspectable):
    """Immutable. Two are equal if their operations are."""

    def __init__(
        self, graph: _native.Graph, presenters: Mapping[str, Presenter] | None = None
    ) -> None:
        self.graph = graph
        self._presenters = presenters or {}  # By tag. They are no part of the program.

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Computation":
        """Reads a `.moose` file."""
        return cls(_native.Graph.read(pathlib.Path(path).read_bytes(), "textual", os.fspath(path)))

    def traced(self) -> "Computation":
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Computation) and self.to_textual() == other.to_textual()

    def __hash__(self) -> int:
        return hash(self.to_textual())

    def __repr__(self) -> str:
        return f"<Computation {self.graph.file} of {len(self.graph)} operations>"

    @functools.cached_property
    def program(self) -> _native.Program:
        """Equal traces share one, under which runtimes and workers keep what they compiled."""
        key = self.graph.file, self.graph.digest()
        with _programs_lock:
            program = _programs.pop(key, None) or _native.Program.create(self.graph)
            _programs[key] = program
            if len(_programs) > _MOST_PROGRAMS:
                _programs.popitem(last=False)
        return program

    def compiled(self, passes: Sequence[str] | None) -> "Computation":
        with self.locating():
            graph, printed = self.graph.compile(passes)
        print(printed, end="")
        return Computation(graph, self._presenters)

    def presented(self, tensors: Mapping[str, _native.Tensor]) -> dict[str, Any]:
        """A run's outputs, as the caller gets them."""
        outputs = {tag: _arrays.from_tensor(tensor) for tag, tensor in tensors.items()}
        for tag, present in self._presenters.items():
            outputs[tag] = present(outputs[tag])
        return outputs

    def command(self, name: str, *flags: str) -> str:
        """What `moose NAME PROGRAM FLAGS` prints."""
        file = os.path.basename(self.graph.file)
        with tempfile.TemporaryDirectory() as folder, self.locating():
            self.save(os.path.join(folder, file))
            return _commands.moose(name, *flags, "--", file, folder=folder)

    @contextlib.contextmanager
    def locating(self) -> Iterator[None]:
        """Makes the library's errors name the line of Python that an operation came from."""
        try:
            yield
        except RuntimeError as error:
            error.args = (self.graph.locate(str(error)),)
            raise

    @contextlib.contextmanager
    def running(self, show_progress: bool | None, gauge: Gauge) -> Iterator[Callable[[], None]]:
        """Yields what the library is to call now and then while it runs the program."""
        progress = Progress(self.graph.file.removesuffix(".moose"), show_progress, gauge)
        try:
            with self.locating():
                yield progress.tick
        finally:
            progress.close()
            _native.release_borrowed_arrays()

    def tensors(self, arguments: Mapping[str, Any]) -> dict[str, _native.Tensor]:
        """Surplus arguments are left out."""
        tensors = {}
        for name, dtype in self.program.parameters.items():
            if name in arguments:
                try:
                    tensors[name] = _arrays.to_tensor(arguments[name], dtype)
                except (TypeError, ValueError) as error:
                    raise RuntimeError(f"the argument {name!r}: {error}") from None
        return tensors

    def shapes(self, arguments: Mapping[str, Any]) -> dict[str, Sequence[int]]:
        shapes: dict[str, Sequence[int]] = {
            name: value if isinstance(value, tuple) else np.shape(value)
            for name, value in arguments.items()
        }
        for name, dtype in self.program.parameters.items():
            if dtype == "String":
                shapes[name] = (len(arguments.get(name, "").encode()),)
            elif name not in shapes:
                raise ValueError(f"pass the argument {name!r}, or its shape as a tuple")
        return shapes
