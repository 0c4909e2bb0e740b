"""Gaussian noise in every cell of a readout, and the prefilter.

A cell's noise is a function of the event's key and the cell alone. The cells above two sigma are found first, by
their geometric gaps; the rest are drawn from below two sigma. So a prefilter at two sigma or more need not visit
the other 98% of the cells, and still gives exactly what cutting on the whole grid would.
"""

import math
import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from k4jetclus.calo.readout import ALLEGRO, SIGMA, Readout, cell_id_of, gather_cells, layer_of, load_readout
from k4jetclus.calo.scratch import page_aligned
from k4jetclus.calo.sorting import RADIX, sort_by_key
from k4jetclus.checks import check_count, check_number
from k4jetclus.errors import InputError
from k4jetclus.jit import Array, Input, brief_kernel, helper, inline, kernel
from k4jetclus.kinematics import longest
from k4jetclus.lanes import f32, from_bits, i64, item, put, to_bits, where
from k4jetclus.parallel import map_events
from k4jetclus.ragged import Rows, offsets_from

PREFILTER = 2.0
#: Of one call or batch. They take 32 bytes each, and several times that in a job.
MOST_MADE = 100_000_000
_CELLS_WORTH_A_THREAD = 200_000
_BLOCK = 128


def _above(sigmas: float) -> float:
    return math.erfc(sigmas / math.sqrt(2)) / 2


_TAIL = _above(PREFILTER)
_LOG_BULK = math.log1p(-_TAIL)
#: Far enough below the tail that rounding to single precision does not reach it.
_BULK_END = PREFILTER * (1 - 1e-6)

# P. J. Acklam's rational approximations to the normal quantile, good to 1.2e-9: numerators and denominators.
_CENTRE = (
    (
        -39.69683028665376,
        220.9460984245205,
        -275.9285104469687,
        138.3577518672690,
        -30.66479806614716,
        2.506628277459239,
    ),
    (-54.47609879822406, 161.5858368580409, -155.6989798598866, 66.80131188771972, -13.28068155288572, 1.0),
)
_WING = (
    (
        -0.007784894002430293,
        -0.3223964580411365,
        -2.400758277161838,
        -2.549732539343734,
        4.374664141464968,
        2.938163982698783,
    ),
    (0.0, 0.007784695709041462, 0.3224671290700398, 2.445134137142996, 3.754408661907416, 1.0),
)
_WING_START = 0.02425


@dataclass(frozen=True)
class NoisyHits:
    """One value a cell that is kept, by layer, phi and theta, in the form of the input."""

    cell_id: Any
    energy: Any  #: signal plus noise, GeV
    x: Any  #: the centre of the cell, mm
    y: Any
    z: Any
    layer: Any
    hit: Any  #: the index of the input hit in this cell; -1 for noise alone


_RESULT_TYPES = (np.uint64, np.float32, np.float32, np.float32, np.float32, np.int32, np.int32)


class Noise(NamedTuple):
    readout: Readout
    sigma: np.ndarray  #: by layer
    threshold: float  #: in sigmas; -inf keeps all
    seed: int

    @property
    def cells_kept(self) -> float:
        """The mean number in an event without hits."""
        return self.readout.n_cells * _above(self.threshold)


class Work(NamedTuple):
    theta: Array  # of the cells to consider in a row: one layer at one phi
    energy: Array
    hit: Array
    chance: Array  # the probability whose quantile is a cell's noise
    wings: Array
    tail_cells: Array  # the next _BLOCK cells above two sigma
    tail_sigmas: Array


@inline
def _mix(state: int, value: int) -> int:
    """Element `value` of the SplitMix64 sequence that starts at `state`."""
    bits = np.uint64(state) + np.uint64(value + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@inline
def _uniform(key: int, counter: int) -> float:
    """Strictly between 0 and 1."""
    return from_bits(_mix(key, counter) & (2**52 - 1) | to_bits(1.0)) - (1 - 2.0**-53)


@inline
def _rational(x: float, coefficients: tuple[tuple[float, ...], tuple[float, ...]]) -> float:
    numerator, denominator = coefficients[0][0], coefficients[1][0]
    for k in range(1, 6):
        numerator, denominator = numerator * x + coefficients[0][k], denominator * x + coefficients[1][k]
    return numerator / denominator


@inline
def _is_central(p: float) -> bool:
    return abs(p - 0.5) <= 0.5 - _WING_START


@inline
def _central_quantile(p: float) -> float:
    return (p - 0.5) * _rational((p - 0.5) * (p - 0.5), _CENTRE)


@inline
def normal_quantile(p: float) -> float:
    if _is_central(p):
        return _central_quantile(p)
    return math.copysign(_rational(math.sqrt(-2 * math.log(min(p, 1 - p))), _WING), p - 0.5)


@inline
def _gap(key: int, count: int) -> int:
    """From one cell of the tail to the next. Negative counters keep these numbers apart from the cells' own."""
    return 1 + i64(math.log(_uniform(key, -2 - count)) * (1 / _LOG_BULK))


@inline
def passes(energy: float, threshold: float, sigma: float) -> bool:
    return energy >= f32(threshold * sigma)


@helper
def _event_key(seed: int, run: int, number: int, cells: Array, energy: Array) -> int:
    content = 0
    for i in range(len(cells)):  # a sum, so that the order of the hits does not matter
        content += _mix(_mix(0, cells[i]), np.float32(energy[i]).view(np.int32))
    return _mix(_mix(_mix(_mix(0, seed), run), number), content)


@inline
def _bulk_chance(key: int, cell: int) -> float:
    return _uniform(key, cell) * (1 - _TAIL)


@inline
def _bulk_noise(chance: float, sigma: float) -> float:
    return min(normal_quantile(chance), _BULK_END) * sigma


@inline
def _draw_bulk(key: int, first: int, n: int, sigma: float, work: Work) -> None:
    """A whole row as if it had neither tail nor hits. The central formula vectorises, so the wings are mended after."""
    n_wings = 0
    for theta in range(n):
        put(work.chance, theta, _bulk_chance(key, first + theta))
        put(work.wings, n_wings, theta)
        n_wings += not _is_central(item(work.chance, theta))
    for theta in range(n):
        put(work.energy, theta, _central_quantile(item(work.chance, theta)) * sigma)
        put(work.theta, theta, theta)
        put(work.hit, theta, -1)
    for k in range(n_wings):
        put(work.energy, item(work.wings, k), _bulk_noise(item(work.chance, item(work.wings, k)), sigma))


@helper
def _draw_tail(key: int, n_drawn: int, cell: int, work: Work) -> None:
    """The block that follows `cell`."""
    for k in range(_BLOCK):
        cell += _gap(key, n_drawn + k)
        put(work.tail_cells, k, cell)
    for k in range(_BLOCK):
        put(work.tail_sigmas, k, -normal_quantile(_uniform(key, item(work.tail_cells, k)) * _TAIL))


@inline
def _copy(n: int, source: Array, target: Array, at: int) -> None:
    for i in range(n):
        put(target, at + i, item(source, i))


@inline
def _write_row(
    number: int,
    phi: int,
    n: int,
    grid: tuple[Array, ...],
    threshold: float,
    work: Work,
    at: int,
    out: tuple[Array, ...],
) -> int:
    """Write those of the n cells in `work` that pass. Returns the next place in `out`."""
    (fields, layers, positions, sigma), (cell_id, energy, x, y, z, layer, hit) = grid, out
    first_id, n = cell_id_of(fields[0], layers[number], phi, 0), min(n, len(energy) - at)
    id_step, z_of = cell_id_of(fields[0], layers[number], phi, 1) - first_id, positions[number, 2]
    own_x, own_y, width = positions[number, 0, phi], positions[number, 1, phi], sigma[number]
    if threshold == -math.inf:  # in loops that vectorise
        for theta in range(n):
            put(cell_id, at + theta, first_id + theta * id_step)
            put(layer, at + theta, number)
        for theta in range(n):
            put(x, at + theta, own_x)
            put(y, at + theta, own_y)
        _copy(n, z_of, z, at)
        _copy(n, work.energy, energy, at)
        _copy(n, work.hit, hit, at)
        return at + n
    for k in range(n):
        put(cell_id, at, first_id + item(work.theta, k) * id_step)
        put(energy, at, item(work.energy, k))
        put(x, at, own_x)
        put(y, at, own_y)
        put(z, at, item(z_of, item(work.theta, k)))
        put(layer, at, number)
        put(hit, at, item(work.hit, k))
        at += passes(item(work.energy, k), threshold, width)
    return at


@helper
def _fill_event(
    key: int,
    signal: tuple[Array, ...],
    grid: tuple[Array, ...],
    threshold: float,
    work: Work,
    at: int,
    out: tuple[Array, ...],
) -> int:
    cells, energy, order = signal
    _, layers, _, sigma = grid
    n_tail, done, with_bulk = i64(0), 0, threshold < PREFILTER
    _draw_tail(key, n_tail, i64(-1), work)
    for number in range(len(layers)):
        layer, width, n_theta = layers[number], sigma[number], layers[number]["n_theta"]
        for phi in range(layer["n_phi"]):
            first, count = layer["first_cell"] + phi * n_theta, 0
            if with_bulk:
                _draw_bulk(key, first, n_theta, width, work)
            while True:
                next_hit = item(cells, item(order, done)) if done < len(cells) else layer["end_cell"]
                next_tail = item(work.tail_cells, n_tail % _BLOCK)
                cell = min(next_tail, next_hit)
                if cell >= first + n_theta:
                    break
                if cell == next_tail:
                    total, n_tail = item(work.tail_sigmas, n_tail % _BLOCK) * width, n_tail + 1
                    if n_tail % _BLOCK == 0:
                        _draw_tail(key, n_tail, cell, work)
                else:
                    total = _bulk_noise(_bulk_chance(key, cell), width)
                place, count = where(with_bulk, cell - first, count), count + 1
                put(work.hit, place, item(order, done) if cell == next_hit else -1)
                while done < len(cells) and item(cells, item(order, done)) == cell:
                    total, done = total + item(energy, item(order, done)), done + 1
                put(work.theta, place, cell - first)
                put(work.energy, place, total)
            at = _write_row(number, phi, n_theta if with_bulk else count, grid, threshold, work, at, out)
    return at


@kernel
def _fill_events(
    cells: Input,
    energy: Input,
    offsets: Input,
    runs: Input,
    numbers: Input,
    seed: int,
    threshold: float,
    grid: tuple[Array, ...],
    out: tuple[Array, ...],
    counts: Array,
) -> int:
    size, at = longest(offsets), 0
    keys, order, spare = np.empty(size, np.int64), np.empty(size, np.int32), np.empty(size, np.int32)
    digits, n = np.empty(RADIX, np.int32), grid[2].shape[2]
    work = Work(
        theta=np.empty(n, np.int32),
        energy=np.empty(n, np.float32),
        hit=np.empty(n, np.int32),
        chance=np.empty(n, np.float64),
        wings=np.empty(n, np.int32),
        tail_cells=np.empty(_BLOCK, np.int64),
        tail_sigmas=np.empty(_BLOCK, np.float64),
    )
    for event in range(len(counts)):
        own_cells, own_energy = cells[offsets[event] : offsets[event + 1]], energy[offsets[event] : offsets[event + 1]]
        for i in range(len(own_cells)):
            keys[i] = own_cells[i]
        sort_by_key(keys, len(own_cells), order, spare, digits)
        key = _event_key(seed, runs[event], numbers[event], own_cells, own_energy)
        counts[event] = _fill_event(key, (own_cells, own_energy, order), grid, threshold, work, at, out) - at
        at += counts[event]
    return at


def draw_noise(
    noise: Noise,
    cells: np.ndarray,
    energy: np.ndarray,
    offsets: np.ndarray,
    labels: tuple[np.ndarray, np.ndarray],
    threads: int | None = 1,
) -> tuple[list[np.ndarray], np.ndarray]:
    """The flat columns of NoisyHits, and their offsets. `labels` are the run and event numbers, as int64."""
    readout, counts = noise.readout, np.empty(len(offsets) - 1, np.int64)
    grid = readout.fields, readout.layers, readout.positions, noise.sigma

    def work(first: int, stop: int) -> list[np.ndarray]:
        mean = noise.cells_kept * (stop - first)
        # 20 sigma, so it never fills; and a row is written before it is cut.
        room = int(mean + 20 * math.sqrt(mean) + 100 + offsets[stop] - offsets[first]) + readout.positions.shape[2]
        out = tuple(page_aligned(room, kind) for kind in _RESULT_TYPES)
        events = offsets[first : stop + 1], labels[0][first:stop], labels[1][first:stop]
        made = _fill_events(cells, energy, *events, noise.seed, noise.threshold, grid, out, counts[first:stop])
        return [column[:made] for column in out]

    effort = offsets + np.arange(len(offsets)) * int(noise.cells_kept)
    pieces = map_events(work, effort, threads, _CELLS_WORTH_A_THREAD)
    columns = pieces[0] if len(pieces) == 1 else [np.concatenate(parts) for parts in zip(*pieces, strict=True)]
    return columns, offsets_from(counts)


def check_volume(noise: Noise, n_events: int, remedy: str) -> None:
    if noise.cells_kept * n_events > MOST_MADE:
        raise InputError(
            f"noise would make {noise.cells_kept * n_events:,.0f} hits at once, above the limit of {MOST_MADE:,}; "
            f"{remedy} {int(MOST_MADE / noise.cells_kept):,} events"
        )


def _numbers(name: str, values: Any, rows: Rows) -> np.ndarray:
    numbers, n_events = np.asarray(values), len(rows.offsets) - 1
    if (numbers.size and numbers.dtype.kind not in "iu") or numbers.shape not in ((), (n_events,)):
        raise InputError(f"{name} must be a whole number, or one for each of the {n_events} events")
    return np.broadcast_to(numbers.astype(np.int64), n_events)


def add_noise(
    cell_id: Any,
    energy: Any,
    *,
    sigma: Any = SIGMA,
    prefilter: float | None = PREFILTER,
    seed: int = 0,
    event_number: Any = None,
    run_number: Any = 0,
    readout: str | os.PathLike[str] = ALLEGRO,
    threads: int | None = None,
) -> NoisyHits:
    """Add Gaussian noise to every cell of a readout: one event as numpy arrays, or many as awkward arrays.

    Parameters
    ----------
    cell_id, energy
        The hits, in GeV. Those in the same cell are summed.
    sigma
        In GeV: one value for all layers, one for each, or the first and the last of a linear rise.
    prefilter
        Only cells with at least this many sigma are returned. None returns all.
    seed, event_number, run_number
        An event's noise follows from these and from its hits, not from its place in the input. An event without hits
        needs an event_number.
    readout
        The name of a shipped readout, or a file.
    threads
        The default is all cores, for inputs large enough to gain. The result does not depend on it.
    """
    grid = load_readout(readout)
    threshold = -math.inf if prefilter is None else check_number("prefilter", prefilter)
    noise = Noise(grid, grid.per_layer("sigma", sigma), threshold, check_count("seed", seed, 0))
    cells, energies, rows = gather_cells(cell_id, energy, grid)
    check_volume(noise, len(rows.offsets) - 1, "give at most")
    if event_number is None:
        for event in np.flatnonzero(np.diff(rows.offsets) == 0):
            raise rows.fault(int(event), "without hits, an event needs an event_number to have noise of its own")
    runs = _numbers("run_number", run_number, rows)
    numbers = _numbers("event_number", 0 if event_number is None else event_number, rows)
    columns, offsets = draw_noise(noise, cells, energies, rows.offsets, (runs, numbers), threads)
    return NoisyHits(*rows.with_offsets(offsets).wrap(*columns))


@brief_kernel
def mark_passing(cells: Input, energy: Input, layers: Input, sigma: Input, threshold: float, kept: Array) -> None:
    for i in range(len(cells)):
        kept[i] = passes(energy[i], threshold, sigma[layer_of(cells[i], layers)])


def prefilter(
    cell_id: Any,
    energy: Any,
    *,
    sigma: Any = SIGMA,
    threshold: float = PREFILTER,
    readout: str | os.PathLike[str] = ALLEGRO,
) -> Any:
    """Whether each hit has at least `threshold` times its layer's `sigma`, as a mask in the form of the input."""
    grid = load_readout(readout)
    cells, energies, rows = gather_cells(cell_id, energy, grid)
    kept = np.empty(len(cells), bool)
    mark_passing(
        cells, energies, grid.layers, grid.per_layer("sigma", sigma), check_number("threshold", threshold), kept
    )
    return rows.wrap(kept)[0]
