"""The shower deconstruction array call."""

import functools
import sys
from typing import Any, NamedTuple

import numpy as np

from k4jetclus.checks import check_number, check_positive, check_probability
from k4jetclus.errors import InputError, suggest
from k4jetclus.momenta import Momenta, as_momenta, check_size
from k4jetclus.parallel import map_events
from k4jetclus.ragged import Rows, flatten
from k4jetclus.tagging import histories
from k4jetclus.tagging.model import LANDAU_POLE, MODEL

#: Each further microjet takes four times the time and memory. This many take seconds, and half a gigabyte.
MOST_MICROJETS = 13
#: The names of the roles in a history, by their numbers.
ROLES = ("initial_state", "top_radiation", "b", "w_quark", "w_antiquark")
_NO_TAGS, _NO_ROLES = np.empty(0, np.int8), np.empty(0, np.int8)
_IN_MODEL = MODEL.names or ()
_STATES_WORTH_A_THREAD = 20_000


class Deconstruction:
    """Numbers for one jet, or awkward arrays for many. With several W masses, the signal has a last axis for them."""

    def __init__(self, sums: np.ndarray, roles: np.ndarray | None, rows: Rows, is_scan: bool) -> None:
        self._sums, self._roles, self._rows = sums, roles, rows
        #: With one row a jet and, in a scan, one column a W mass.
        self.flat_signal, self.flat_chi = (sums[:, 2::2], sums[:, 3::2]) if is_scan else (sums[:, 2], sums[:, 3])
        self.flat_background = sums[:, 0]

    @property
    def chi(self) -> Any:
        return self._rows.each(self.flat_chi)

    @property
    def p_signal(self) -> Any:
        return self._rows.each(self.flat_signal)

    @property
    def p_background(self) -> Any:
        return self._rows.each(self.flat_background)

    def _traced(self) -> np.ndarray:
        if self._roles is None:
            raise InputError("the most likely history is found only with history=True")
        return self._roles

    @property
    def history(self) -> Any:
        """Each microjet's role in the most likely signal history, as an index into `roles`; -1 if there is none."""
        return self._rows.wrap(self._traced())[0]

    @property
    def p_history(self) -> Any:
        """The part of p_signal that this one history makes up."""
        self._traced()
        return self._rows.each(self._sums[:, 1])

    roles = ROLES

    def __repr__(self) -> str:
        return f"Deconstruction(chi={self.chi!r})"


class Hypotheses(NamedTuple):
    model: np.ndarray
    w_masses: np.ndarray


@functools.lru_cache(64, typed=True)
def _hypotheses(w_masses: tuple[Any, ...], *values: Any) -> Hypotheses:
    """`values` are in the order of MODEL."""
    model = np.zeros(1, MODEL)
    for name, value in zip(_IN_MODEL, values, strict=True):
        if name.endswith("_window") and value is None:
            value = 2 * model[name.replace("window", "width")].item()
        is_share = name in ("tag_efficiency", "fake_rate", "isr_fraction")
        model[name] = check_probability(name, value) if is_share else check_number(name, value, positive=True)
    if not model["mass_floor"].item() ** 2 > 1.001 * LANDAU_POLE:
        raise InputError(f"mass_floor must be above {LANDAU_POLE**0.5:.3f} GeV, where alpha_s diverges")
    if not w_masses or not max([check_positive("w_mass", mass) for mass in w_masses]) < model["top_mass"].item():
        raise InputError(f"w_mass must be one or more masses below top_mass, not {list(w_masses)}")
    return Hypotheses(model, np.array(w_masses, float))


def _flat_tags(b_tags: Any, momenta: Momenta) -> np.ndarray:
    is_numpy = isinstance(b_tags, np.ndarray | list | tuple)
    if (np.asarray(b_tags).dtype == bool) if is_numpy else "bool" in str(getattr(b_tags, "type", "")):
        b_tags = 2 * (np.asarray(b_tags) if is_numpy else b_tags) - 1
    if momenta.rows.events is not None and getattr(b_tags, "ndim", 0) == 3:
        b_tags = sys.modules["awkward"].flatten(b_tags)
    columns, rows = flatten({"b_tags": b_tags})
    if not np.array_equal(rows.offsets, momenta.rows.offsets):
        raise InputError("b_tags must have one entry for each microjet")
    if not np.isin(columns["b_tags"], (-1, 0, 1)).all():
        raise InputError("b_tags must be True or 1 (tagged), False or -1 (not tagged), or 0 (not tested)")
    return columns["b_tags"].astype(np.int8)


def shower_deconstruction(
    microjets: Any,
    *,
    top_mass: float = 172.3,
    top_width: float = 25.0,
    top_window: float | None = None,
    w_mass: Any = 80.4,
    w_width: float = 10.0,
    w_window: float | None = None,
    br_wqq: float = 1.0,
    R: float = 1.0,
    isr_fraction: float = 0.5,
    mass_floor: float = 0.14,
    b_tags: Any = None,
    tag_efficiency: float = 0.7,
    fake_rate: float = 0.01,
    antitop: bool = False,
    history: bool = False,
    threads: int | None = None,
) -> Deconstruction:
    """How much more likely a top is than a gluon to have made these microjets: of one jet, or of many.

    Parameters
    ----------
    microjets
        As `microjets` gives them, in any order; at most 13 a jet.
    top_mass, top_width, top_window, w_mass, w_width, w_window
        A decay needs |m^2 - mass^2| < mass * window. The widths stand for the resolution, and a window is twice its
        width unless given. `w_mass` may be a list of hypotheses, which share the background.
    br_wqq
        The W's hadronic branching ratio, a factor of the signal.
    R
        The fat jet's radius.
    isr_fraction
        Initial-state radiation has less than this share of the jet's transverse mass.
    mass_floor
        Replaces a mass at or below 0.088 GeV, where alpha_s diverges.
    b_tags, tag_efficiency, fake_rate
        For each microjet: True or 1 if tagged, False or -1 if not, 0 if not tested; and the rates for b and others.
    antitop
        The mirror image, which has the same chi. The W's quark and antiquark change places in the history.
    history
        Also find the most likely signal history.
    """
    is_scan = not isinstance(w_mass, float) and np.ndim(w_mass) > 0
    try:
        hypotheses = _hypotheses(
            tuple(w_mass) if is_scan else (w_mass,),
            top_mass, top_width, top_window, w_width, w_window, br_wqq,
            R, isr_fraction, mass_floor, tag_efficiency, fake_rate,
        )  # fmt: skip
    except TypeError:
        raise InputError("the model's parameters are numbers, and only w_mass can be a list of them") from None
    if history and is_scan:
        raise InputError("history=True needs a single w_mass")
    momenta = as_momenta(microjets, of_jets=True)
    check_size(momenta, MOST_MICROJETS, "shower deconstruction", "microjets")
    columns, offsets = momenta.columns, momenta.rows.offsets
    tags = _NO_TAGS if b_tags is None else _flat_tags(b_tags, momenta)
    sums = np.empty((len(offsets) - 1, 2 * len(hypotheses.w_masses) + 2))
    roles = np.full(offsets[-1], histories.NO_ROLE, np.int8) if history else _NO_ROLES
    if momenta.rows.many:

        def work(first: int, stop: int) -> None:
            histories.deconstruct_jets(*columns, offsets[first : stop + 1], tags, *hypotheses, sums[first:stop], roles)

        map_events(work, np.append(0, np.cumsum(3 ** np.diff(offsets))), threads, _STATES_WORTH_A_THREAD)
    else:
        histories.deconstruct_jets(*columns, offsets, tags, *hypotheses, sums, roles)
    if antitop and history:
        in_w = roles >= histories.UP_TYPE
        roles[in_w] = histories.UP_TYPE + histories.DOWN_TYPE - roles[in_w]
    return Deconstruction(sums, roles if history else None, momenta.rows, is_scan)


def one_model(changes: dict[str, Any]) -> Hypotheses:
    """From changes to the array call's defaults. Refuses any that do not describe one model for all jets."""
    known = {*_IN_MODEL, "w_mass", "antitop"}
    if unknown := sorted(set(changes) - known):
        raise InputError(f"shower deconstruction has no parameter '{unknown[0]}'; {suggest(unknown[0], known)}")
    given = (shower_deconstruction.__kwdefaults__ or {}) | changes
    return _hypotheses((check_number("w_mass", given["w_mass"]),), *(given[name] for name in _IN_MODEL))
