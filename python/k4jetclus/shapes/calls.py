"""The event shapes' array calls."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from k4jetclus.momenta import Momenta, as_momenta, check_size
from k4jetclus.parallel import map_events
from k4jetclus.shapes import variables

if TYPE_CHECKING:
    from k4jetclus.jets.results import Jets

#: So many take minutes if they are spread evenly, and under a second otherwise.
MOST_PARTICLES = 100_000
SIZE_LIMIT = MOST_PARTICLES, "an event shape"
_PARTICLES_WORTH_A_THREAD = 8000


class Thrust:
    def __init__(self, momenta: Momenta, missing_momentum: bool, threads: int | None) -> None:
        check_size(momenta, *SIZE_LIMIT)
        self._momenta = momenta
        columns, offsets = momenta.columns, momenta.rows.offsets
        self.flat_values, self.flat_axes = values, axes = np.empty(len(offsets) - 1), np.empty((len(offsets) - 1, 3))

        def work(first: int, stop: int) -> None:
            some = slice(first, stop)
            variables.find_thrust(*columns, offsets[first : stop + 1], missing_momentum, values[some], axes[some])

        map_events(work, offsets, threads, _PARTICLES_WORTH_A_THREAD)

    @property
    def value(self) -> Any:
        return self._momenta.rows.each(self.flat_values)

    @property
    def axis(self) -> Any:
        """A unit vector (x, y, z), with z >= 0."""
        return self._momenta.rows.each(self.flat_axes)

    @functools.cached_property
    def hemispheres(self) -> "Jets":
        """The two sides of the plane across the axis, as jets."""
        from k4jetclus.jets.history import Found
        from k4jetclus.jets.results import Jets

        columns, rows = self._momenta
        found = Found.empty(rows.offsets)
        variables.split(*columns, rows.offsets, self.flat_axes, *found)
        return Jets(found, rows)

    def __repr__(self) -> str:
        return f"Thrust(value={self.value}, axis={self.axis})"


class EventShapes:
    """Each is a number for one event, and an array for many. An axis is a unit vector (x, y, z), with z >= 0."""

    thrust: Any
    major: Any
    minor: Any
    oblateness: Any
    sphericity: Any
    aplanarity: Any
    c: Any
    d: Any
    heavy_mass: Any  #: the larger squared mass of a hemisphere, over the squared energy of the event
    light_mass: Any
    total_broadening: Any
    wide_broadening: Any
    narrow_broadening: Any
    thrust_axis: Any
    major_axis: Any
    minor_axis: Any
    sphericity_axis: Any

    def __init__(self, momenta: Momenta, missing_momentum: bool, threads: int | None) -> None:
        self._thrust, self._rows = Thrust(momenta, missing_momentum, threads), momenta.rows
        offsets, values, axes = momenta.rows.offsets, self._thrust.flat_values, self._thrust.flat_axes
        #: One record an event.
        self.table = table = np.zeros(len(axes), variables.SHAPES)

        def work(first: int, stop: int) -> None:
            events, some = (*momenta.columns, offsets[first : stop + 1]), slice(first, stop)
            variables.find_other_shapes(*events, missing_momentum, values[some], axes[some], table[some])

        map_events(work, offsets, threads, _PARTICLES_WORTH_A_THREAD)

    def __getattr__(self, name: str) -> Any:
        if name not in variables.SCALARS + variables.AXES:
            raise AttributeError(f"there is no event shape '{name}'")
        return self._rows.each(np.ascontiguousarray(self.table[name]))

    def __dir__(self) -> list[str]:
        return [*variables.SCALARS, *variables.AXES, "hemispheres", "table"]

    @property
    def hemispheres(self) -> "Jets":
        return self._thrust.hemispheres

    def __repr__(self) -> str:
        return f"EventShapes({', '.join(f'{name}={getattr(self, name)}' for name in variables.SCALARS)})"


def thrust(particles: Any, *, missing_momentum: bool = False, threads: int | None = None) -> Thrust:
    """The exact thrust and its axis. `particles` is as for `cluster_jets`.

    With `missing_momentum`, minus the summed momentum counts as one more particle. An event without momentum has
    thrust 0 along z.
    """
    return Thrust(as_momenta(particles), bool(missing_momentum), threads)


def event_shapes(particles: Any, *, missing_momentum: bool = False, threads: int | None = None) -> EventShapes:
    """Thrust, major, minor, sphericity, C, D, the hemispheres' masses and broadenings, and their axes.

    `missing_momentum` is as for `thrust`, and also enters major and minor.
    """
    return EventShapes(as_momenta(particles), bool(missing_momentum), threads)
