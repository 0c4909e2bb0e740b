"""The cut-based top taggers by name, and their array call."""

import functools
from typing import Any, NamedTuple

import numpy as np

from k4jetclus.checks import check_choice, check_count, check_number
from k4jetclus.errors import InputError, suggest
from k4jetclus.jets.engine import STEP
from k4jetclus.jets.sequences import MOST_PARTICLES
from k4jetclus.jit import Array, Input, kernel, specialise
from k4jetclus.momenta import as_momenta, check_size
from k4jetclus.native import NOTHING, caller, whole
from k4jetclus.parallel import map_events
from k4jetclus.ragged import Rows
from k4jetclus.tagging import jet_loop
from k4jetclus.tagging.trees import PARTICLES_WORTH_A_THREAD, RADIUS_OF_ALL, grow, make_clustering


class Tagger(NamedTuple):
    #: Its key in jet_loop.TAGS, and the algorithm that makes its trees.
    code: str
    algorithm: str
    variables: tuple[str, ...]
    defaults: dict[str, Any]


_CANDIDATE = ("top_mass", "top_pt", "w_mass")
_WINDOWS = {"top_range": (147.3, 197.3), "w_range": (70.4, 90.4)}
TAGGERS = {
    "johns_hopkins": Tagger(
        "decluster",
        "ca",
        (*_CANDIDATE, "cos_theta_w"),
        _WINDOWS | {"delta_p": 0.1, "delta_r": 0.19, "w_mass": 80.4, "max_cos_theta_w": 0.7},
    ),
    "cms": Tagger(
        "decluster",
        "ca",
        (*_CANDIDATE, "cos_theta_w"),
        _WINDOWS | {"delta_p": 0.05, "delta_r": 0.4, "slope": 0.0004},
    ),
    "hep": Tagger(
        "hep",
        "ca",
        (*_CANDIDATE, "m12", "m13", "m23"),
        _WINDOWS
        | {"top_mass": 172.3, "w_mass": 80.4, "subjet_mass": 30.0, "mass_drop": 0.8, "filter_radius": 0.3}
        | {"filter_jets": 5, "w_tolerance": 0.15, "min_top_pt": 200.0},
    ),
    "nsubjettiness": Tagger(
        "nsubjettiness",
        "kt",
        ("mass", "tau1", "tau2", "tau3", "tau21", "tau32"),
        {"top_range": (160.0, 240.0), "max_tau32": 0.6, "beta": 1.0, "R": 1.0, "minimise": True},
    ),
}
_NUMBERS = {name for tagger in TAGGERS.values() for name in tagger.defaults} - set(_WINDOWS)
_DERIVED = ("is_cms", "tree_radius", "top_low", "top_high", "w_low", "w_high")
#: `kernel` is the address of the tagger's jet_loop.tag_jets.
GIVEN = np.dtype([("kernel", "i8"), *((name, "f8") for name in (*_DERIVED, *sorted(_NUMBERS)))])
call_tagger = caller(NOTHING, whole("f8"), whole("i8"), whole(STEP), whole("i8"), whole(GIVEN), whole("f8", 2))


@functools.cache
def _kernel(code: str) -> Any:
    return specialise(jet_loop, code, tag=jet_loop.TAGS[code]).tag_jets


def kernel_address(tagger: str) -> int:
    """Loads or compiles it."""
    return call_tagger.address_of(_kernel(TAGGERS[tagger].code))


@kernel
def tag_constituents(
    px: Input, py: Input, pz: Input, energy: Input, offsets: Input, clustering: Array, settings: Array, table: Array
) -> None:
    leaves, starts, steps, _ = grow(px, py, pz, energy, offsets, clustering)
    call_tagger(settings[0]["kernel"], (leaves, starts, steps, starts[:0], settings, table))


class TopTag:
    """`tagged` and the tagger's `variables`, as attributes: numbers for one jet, awkward arrays for many."""

    def __init__(self, variables: tuple[str, ...], values: np.ndarray, rows: Rows) -> None:
        self.variables, self._values, self._rows = variables, values, rows

    @property
    def flat_tagged(self) -> np.ndarray:
        return self._values[:, 0].astype(bool)

    @property
    def table(self) -> np.ndarray:
        """With one row a jet. A variable is NaN where there is no candidate."""
        return self._values[:, 1:]

    @property
    def tagged(self) -> Any:
        return self._rows.each(self.flat_tagged)

    def __getattr__(self, name: str) -> Any:
        if name not in (variables := vars(self).get("variables", ())):
            raise AttributeError(f"this tagger has no '{name}'; {suggest(name, variables)}")
        return self._rows.each(np.ascontiguousarray(self.table[:, variables.index(name)]))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.variables]

    def __repr__(self) -> str:
        return f"TopTag(tagged={self.tagged!r})"


def tagger_settings(tagger: str, changes: dict[str, Any], tree_radius: float = RADIUS_OF_ALL) -> np.ndarray:
    """`tree_radius` is the R of the clustering that makes the trees."""
    check_choice("tagger", tagger, TAGGERS)
    defaults, given = TAGGERS[tagger].defaults, np.zeros(1, GIVEN)
    given["is_cms"], given["tree_radius"] = tagger == "cms", tree_radius
    for name, value in (defaults | changes).items():
        if name not in defaults:
            raise InputError(f"{tagger} has no parameter '{name}'; {suggest(name, defaults)}")
        if name in _WINDOWS:
            if np.shape(value) != (2,) or np.asarray(value).dtype.kind not in "iuf" or not value[0] <= value[1]:
                raise InputError(f"{name} must be a lower and an upper mass, not {value!r}")
            given[name.replace("range", "low")], given[name.replace("range", "high")] = value
        elif name == "filter_jets":
            given[name] = check_count(name, value, 3)
        else:
            given[name] = check_number(name, value, positive=name in ("beta", "R", "top_mass", "filter_radius"))
    return given


@functools.lru_cache(64, typed=True)
def _prepare(tagger: str, /, **changes: Any) -> tuple[np.ndarray, np.ndarray]:
    given = tagger_settings(tagger, changes)
    given["kernel"] = kernel_address(tagger)
    return make_clustering(TAGGERS[tagger].algorithm), given


def top_tag(constituents: Any, tagger: str, *, threads: int | None = None, **parameters: Any) -> TopTag:
    """Tag one fat jet, or many.

    Parameters
    ----------
    constituents
        A jet's particles; or an awkward array of jets, or of each event's jets, as `fat_jets` gives.
    tagger
        "johns_hopkins", "cms", "hep" or "nsubjettiness".
    parameters
        The tagger's own, such as top_range=(150, 200): see docs/tagging.md.
    """
    try:
        prepared = _prepare(tagger, **parameters)
    except TypeError:  # such as a range in a list, which the cache cannot hold
        prepared = _prepare.__wrapped__(tagger, **parameters)
    momenta, variables = as_momenta(constituents, of_jets=True), TAGGERS[tagger].variables
    check_size(momenta, MOST_PARTICLES, "top tagging")
    offsets = momenta.rows.offsets
    values = np.empty((len(offsets) - 1, 1 + len(variables)))

    def work(first: int, stop: int) -> None:
        tag_constituents(*momenta.columns, offsets[first : stop + 1], *prepared, values[first:stop])

    map_events(work, offsets, threads, PARTICLES_WORTH_A_THREAD)
    return TopTag(variables, values, momenta.rows)
