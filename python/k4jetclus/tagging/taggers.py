"""The cut-based top taggers by name, and their array call."""

import functools
from typing import Any, NamedTuple

import numpy as np

from k4jetclus.checks import check_choice, check_count, check_number
from k4jetclus.errors import InputError, suggest
from k4jetclus.jets.definitions import Definition
from k4jetclus.jets.sequences import MOST_PARTICLES
from k4jetclus.jit import specialise
from k4jetclus.momenta import as_momenta, check_size
from k4jetclus.parallel import map_events
from k4jetclus.ragged import Rows
from k4jetclus.tagging import jet_loop
from k4jetclus.tagging.trees import PARTICLES_WORTH_A_THREAD, RADIUS_OF_ALL, WHOLE_CA, WHOLE_KT, Forest, grow

_KERNELS = {name: specialise(jet_loop, name, tag=tag).tag_jets for name, tag in jet_loop.TAGS.items()}
#: In place of the jets' roots, where each row of a forest is one jet.
WHOLE_ROWS = np.empty((0, 2), np.int64)


class Tagger(NamedTuple):
    kernel: Any
    #: How a jet's constituents are made into its tree.
    clustering: Definition
    variables: tuple[str, ...]
    defaults: dict[str, Any]

    def tag(self, forest: Forest, roots: np.ndarray, settings: np.ndarray, threads: int | None = 1) -> np.ndarray:
        """One row a jet: `tagged`, then the variables."""
        leaves, offsets, steps, _ = forest
        table = np.empty((len(offsets) - 1 if roots is WHOLE_ROWS else len(roots), 1 + len(self.variables)))

        def work(first: int, stop: int) -> None:
            self.kernel(leaves, offsets, steps, roots, first, settings, table[first:stop])

        if roots is WHOLE_ROWS:
            map_events(work, offsets, threads, PARTICLES_WORTH_A_THREAD)
        else:
            work(0, len(roots))
        return table


_CANDIDATE = ("top_mass", "top_pt", "w_mass")
_WINDOWS = {"top_range": (147.3, 197.3), "w_range": (70.4, 90.4)}
TAGGERS = {
    "johns_hopkins": Tagger(
        _KERNELS["decluster"],
        WHOLE_CA,
        (*_CANDIDATE, "cos_theta_w"),
        _WINDOWS | {"delta_p": 0.1, "delta_r": 0.19, "w_mass": 80.4, "max_cos_theta_w": 0.7},
    ),
    "cms": Tagger(
        _KERNELS["decluster"],
        WHOLE_CA,
        (*_CANDIDATE, "cos_theta_w"),
        _WINDOWS | {"delta_p": 0.05, "delta_r": 0.4, "slope": 0.0004},
    ),
    "hep": Tagger(
        _KERNELS["hep"],
        WHOLE_CA,
        (*_CANDIDATE, "m12", "m13", "m23"),
        _WINDOWS
        | {"top_mass": 172.3, "w_mass": 80.4, "subjet_mass": 30.0, "mass_drop": 0.8, "filter_radius": 0.3}
        | {"filter_jets": 5, "w_tolerance": 0.15, "min_top_pt": 200.0},
    ),
    "nsubjettiness": Tagger(
        _KERNELS["nsubjettiness"],
        WHOLE_KT,
        ("mass", "tau1", "tau2", "tau3", "tau21", "tau32"),
        {"top_range": (160.0, 240.0), "max_tau32": 0.6, "beta": 1.0, "R": 1.0, "minimise": True},
    ),
}
_NUMBERS = {name for tagger in TAGGERS.values() for name in tagger.defaults} - set(_WINDOWS)
_DERIVED = ("is_cms", "tree_radius", "top_low", "top_high", "w_low", "w_high")
_GIVEN = np.dtype([(name, "f8") for name in (*_DERIVED, *sorted(_NUMBERS))])


class TopTag:
    """`tagged` and the tagger's `variables`, as attributes: numbers for one jet, awkward arrays for many."""

    def __init__(self, variables: tuple[str, ...], values: np.ndarray, rows: Rows) -> None:
        self.variables, self._rows = variables, rows
        #: With one row a jet. A variable is NaN where there is no candidate.
        self.flat_tagged, self.table = values[:, 0].astype(bool), values[:, 1:]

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
    defaults, given = TAGGERS[tagger].defaults, np.zeros(1, _GIVEN)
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


@functools.cache
def _default_settings(tagger: str) -> np.ndarray:
    return tagger_settings(tagger, {})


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
    given = _default_settings(tagger) if not parameters and type(tagger) is str else tagger_settings(tagger, parameters)
    momenta, chosen = as_momenta(constituents, of_jets=True), TAGGERS[tagger]
    check_size(momenta, MOST_PARTICLES, "top tagging")
    values = chosen.tag(grow(momenta, chosen.clustering, threads), WHOLE_ROWS, given, threads)
    return TopTag(chosen.variables, values, momenta.rows)
