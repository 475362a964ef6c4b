"""Runtimes: all parties in this process, or `moose-worker` processes."""

import abc
import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from pymoose import _arrays, _native, _storage
from pymoose.compiled import MooseComputation
from pymoose.computation.computation import Inspectable
from pymoose.computation.placements import HostPlacement, role_name
from pymoose.logger import get_logger

Arguments = Mapping[str, Any]
Outputs = dict[str, Any]
Guard = Literal["fast", "careful", "off"]
Path = str | os.PathLike[str]


class PartyStats(NamedTuple):
    seconds: float
    compile_seconds: float
    bytes_sent: int
    rounds: int
    reran_carefully: bool
    peak_memory_bytes: int  # Of the whole process, since it started.


class Links(NamedTuple):
    """What the links between the parties are like, in each direction."""

    latency_ms: float
    megabits_per_second: float


class MooseRuntime(abc.ABC):
    """A run releases the GIL and stops on Ctrl-C. Several threads may use one runtime."""

    def __init__(self, native: _native.Runtime) -> None:
        self._native = native
        self.guard: Guard = "fast"
        self.links: Links | None = None  # None chooses the protocols for a local network.
        self.timeout: float | None = None  # Seconds for a run.
        self.progress: bool | None = None  # None shows it in a terminal or notebook.
        self.last_stats: dict[str, PartyStats] = {}

    def set_default(self) -> None:
        """Makes this the runtime that calling a computation uses."""
        set_current_runtime(self)

    @abc.abstractmethod
    def evaluate_computation(
        self, computation: Inspectable, arguments: Arguments | None
    ) -> Any: ...

    def _run(
        self, computation: Inspectable, arguments: Arguments | None
    ) -> tuple[Outputs, dict[str, PartyStats]]:
        traced = computation.traced()
        session = secrets.token_hex(16)
        with traced.running(self.progress, lambda: self._native.progress(session)) as tick:
            tensors, figures = self._native.run(
                traced.program,
                traced.tensors(arguments or {}),
                session,
                self.guard,
                self.links or (0, 0),
                self.timeout,
                tick,
            )
        stats = self.last_stats = {role: PartyStats(*each) for role, each in figures.items()}
        get_logger().debug("%s ran: %s", traced.graph.file, stats)
        return traced.presented(tensors), stats


class LocalMooseRuntime(MooseRuntime):
    """Plays all parties in this process, with the real protocols. It keeps nothing secret from you.

    `storage_mapping` gives a host its first values, which are copied, or a folder of files.
    """

    def __init__(
        self,
        identities: Iterable[str | HostPlacement],
        storage_mapping: _storage.Contents | None = None,
    ) -> None:
        self._storages = _storage.open_storages(map(role_name, identities), storage_mapping)
        super().__init__(_native.Runtime.local(self._storages))

    def evaluate_computation(
        self,
        computation: Inspectable,
        arguments: Arguments | None = None,
        compiler_passes: Sequence[str] | None = None,
    ) -> Outputs:
        """Returns the outputs by tag. Passes print and check, but never change a result."""
        traced = _checked(computation).traced()
        if compiler_passes is not None:
            traced.compiled(compiler_passes)
        with traced.locating():
            for role in traced.program.roles:
                self._storage_of(role)
        return self._run(traced, arguments)[0]

    def evaluate_compiled(
        self, comp_bin: MooseComputation, arguments: Arguments | None = None
    ) -> Outputs:
        if not isinstance(comp_bin, MooseComputation):
            raise TypeError(f"expected a MooseComputation, not {type(comp_bin).__name__}")
        return self.evaluate_computation(comp_bin, arguments)

    def read_value_from_storage(self, identity: str | HostPlacement, key: str) -> _arrays.Array:
        value = _arrays.from_tensor(self._memory(identity).read(key))
        if not isinstance(value, np.ndarray):
            raise TypeError(f"{key!r} holds a {type(value).__name__}, not a tensor")
        return value

    def write_value_to_storage(self, identity: str | HostPlacement, key: str, value: Any) -> None:
        _storage.write(self._memory(identity), key, value)

    def _storage_of(self, role: str) -> _native.Storage:
        if role not in self._storages:
            raise RuntimeError(f"{role!r} is not among the identities {list(self._storages)}")
        return self._storages[role]

    def _memory(self, identity: str | HostPlacement) -> _native.MemoryStorage:
        storage = self._storage_of(role_name(identity))
        if not isinstance(storage, _native.MemoryStorage):
            raise RuntimeError(f"{role_name(identity)!r} has a folder; use the files in it")
        return storage


class GrpcMooseRuntime(MooseRuntime):
    """A client of running workers, given as `{host: "address:port"}`.

    With `certs`, a folder from `moose certs init`, and the caller's `identity` in it, all traffic
    is mutual TLS. Without, it talks only to loopback. Each worker gets only its own arguments.
    """

    def __init__(
        self,
        identities: Mapping[Any, str],
        certs: Path | None = None,
        identity: str | None = None,
    ) -> None:
        if (certs is None) != (identity is None):
            raise ValueError("give both certs and identity, or neither")
        self.endpoints = {role_name(host): endpoint for host, endpoint in identities.items()}
        folder = None if certs is None else os.fspath(certs)
        super().__init__(_native.Runtime.remote(self.endpoints, folder, identity or ""))

    def evaluate_computation(
        self, computation: Inspectable, arguments: Arguments | None = None
    ) -> tuple[Outputs, dict[str, int] | None]:
        """Returns the outputs by tag, and each worker's own time in microseconds."""
        outputs, stats = self._run(_checked(computation), arguments)
        return outputs, {role: round(each.seconds * 1e6) for role, each in stats.items()} or None


_current: MooseRuntime | None = None


def get_current_runtime() -> MooseRuntime | None:
    return _current


def set_current_runtime(runtime: MooseRuntime | None) -> None:
    global _current
    _current = runtime


def _checked(computation: Inspectable) -> Inspectable:
    if not isinstance(computation, Inspectable):
        raise ValueError(
            "expected a function that is decorated with @pm.computation, or its trace, "
            f"not {type(computation).__name__}"
        )
    return computation
