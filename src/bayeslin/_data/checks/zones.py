"""Times with a zone are instants, and those without are taken as UTC. The two do not mix."""

from collections.abc import Mapping
from operator import attrgetter

from bayeslin._base.errors import warn
from bayeslin._base.parts import Parts
from bayeslin._data.batch import Batch, Zones


def check_zones(*sources: Mapping[str, bool] | Zones) -> None:
    """Each says, for some date columns, whether their times have a zone."""
    found = {pair for s in sources for pair in (s.items() if isinstance(s, Mapping) else s)}
    for name, is_zoned in sorted(found):
        if is_zoned and (name, False) in found:
            warn(
                f"Column {name!r} has times with a zone and times without one, in these rows or "
                "in those that were fitted. Those without are read as UTC, and may be hours out. "
                "Give all of them a zone, or none."
            )


def with_zones_checked(known: Mapping[str, bool], batch: Batch) -> Batch:
    check_zones(known, batch.zones)
    return batch


def first_zones(batches: Parts[Batch], n_columns: int) -> dict[str, bool]:
    """Whether each column's times have a zone. Rows that differ are found when they are fitted."""
    zones = batches.map(attrgetter("zones"))
    found = dict(sorted(zones.head().only()))
    return found if len(found) == n_columns else dict(sorted(zones.reduce(frozenset.union)))
