"""Where values are and operations run."""

import contextvars
import dataclasses
import functools
from collections.abc import Iterable
from typing import ClassVar

from pymoose import _native

# Each thread has its own, so that several can trace at once.
_open: contextvars.ContextVar[tuple["Placement", ...]] = contextvars.ContextVar("open", default=())


@dataclasses.dataclass(frozen=True)
class Placement:
    """Inside `with placement:` it is the placement of operations that name none."""

    name: str
    kind: ClassVar[int]  # As Placement::Kind in ir/graph.h.

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise TypeError(f"a placement's name is a str, not {self.name!r}")

    def __enter__(self) -> None:
        _open.set((*_open.get(), self))

    def __exit__(self, *exception: object) -> None:
        _open.set(_open.get()[:-1])

    @property
    def roles(self) -> tuple[str, ...]:
        return (self.name,)


class HostPlacement(Placement):
    kind = 0


@dataclasses.dataclass(frozen=True)
class _Group(Placement):
    players: tuple[HostPlacement, ...]

    def __post_init__(self) -> None:
        if not all(isinstance(player, HostPlacement) for player in self.players):
            raise TypeError(f"the players of {self.name!r} must be host placements")

    @property
    def roles(self) -> tuple[str, ...]:
        return tuple(player.name for player in self.players)


class ReplicatedPlacement(_Group):
    kind = 1


class MirroredPlacement(_Group):
    kind = 3


def host_placement(name: str) -> HostPlacement:
    """One party, which sees its values in the clear."""
    return HostPlacement(name)


def replicated_placement(name: str, players: Iterable[HostPlacement]) -> ReplicatedPlacement:
    """Three hosts that hold secret shares. No single one of them sees a value."""
    return ReplicatedPlacement(name, tuple(players))


def mirrored_placement(name: str, players: Iterable[HostPlacement]) -> MirroredPlacement:
    """Three hosts that each hold the same public value."""
    return MirroredPlacement(name, tuple(players))


def get_current_placement() -> Placement:
    """The placement of the innermost `with`."""
    if stack := _open.get():
        return stack[-1]
    raise IndexError("the operation has no placement: put it inside `with`, or pass placement=")


def resolve(placement: Placement | None) -> Placement:
    if placement is None:
        return get_current_placement()
    if not isinstance(placement, Placement):
        raise TypeError(f"expected a placement, not {type(placement).__name__}")
    return placement


def role_name(host: HostPlacement | str) -> str:
    if isinstance(host, HostPlacement):
        return host.name
    if not isinstance(host, str):
        raise TypeError(f"expected a host placement or its name, not {type(host).__name__}")
    return host


@functools.lru_cache(maxsize=1024)
def to_site(placement: Placement) -> _native.Site:
    return _native.Site(placement.kind, placement.roles)


def from_site(kind: int, roles: list[str]) -> Placement:
    hosts = tuple(map(HostPlacement, roles))
    if kind == HostPlacement.kind:
        return hosts[0]
    group = MirroredPlacement if kind == MirroredPlacement.kind else ReplicatedPlacement
    return group("-".join(roles), hosts)
