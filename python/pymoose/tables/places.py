"""Where an operation on tables runs. A `with` block never moves a secret table to a host."""

import contextlib

from pymoose.computation import placements
from pymoose.computation.placements import Placement
from pymoose.edsl.expression import Expression


def common(*values: object) -> Placement:
    """Where these expressions meet: on shares if one is, or else at the host that has them all."""
    found = list(dict.fromkeys(x.placement for x in values if isinstance(x, Expression)))
    for placement in found:
        if isinstance(placement, placements.ReplicatedPlacement):
            return placement
    hosts = [each for each in found if isinstance(each, placements.HostPlacement)]
    if len(hosts) == 1:
        return hosts[0]
    try:
        return placements.get_current_placement()
    except IndexError:
        names = " and ".join(each.name for each in found)
        raise ValueError(
            f"the data of {names} need a placement to meet on: use `with` and a replicated one"
        ) from None


def secret(placement: Placement) -> Placement:
    """That placement if it is replicated, and otherwise the current one, which must be."""
    if not isinstance(placement, placements.ReplicatedPlacement):
        with contextlib.suppress(IndexError):
            placement = placements.get_current_placement()
    if not isinstance(placement, placements.ReplicatedPlacement):
        raise ValueError("noise that no party knows needs `with` and a replicated placement")
    return placement
