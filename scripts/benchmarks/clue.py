"""The CLUE array call beside k4Clue."""

from functools import partial
from pathlib import Path

import awkward as ak
import numpy as np

import k4jetclus
from calo_inputs import K4CLUE_HELP, PARAMETERS, RECORDED, Sample, cld_hits, count_hits, k4clue, repeat, run_ours
from common import best_times, make_parser, print_table, processor, yardstick


def one_at_a_time(sample: Sample) -> float:
    events = [
        (geometry, [ak.to_numpy(column[event]) for column in columns])
        for geometry, columns in sample.items()
        for event in range(len(columns[0]))
        if len(columns[0][event])
    ]
    return best_times(lambda: [k4jetclus.clue(*hits, geometry=g, **PARAMETERS) for g, hits in events])[0]


def at_equal_density(n: int) -> float:
    """Seconds a hit, for one layer with a hit in every tenth 5 mm cell."""
    rng = np.random.default_rng(2)
    x, y = rng.uniform(0, np.sqrt(250 * n), (2, n)).astype(np.float32)
    hits = x, y, np.ones_like(x), rng.exponential(0.02, n).astype(np.float32), np.zeros(n, np.int32)
    return best_times(lambda: k4jetclus.clue(*hits, geometry="endcap", **PARAMETERS), seconds=1)[0] / n


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--k4clue", type=Path, help=K4CLUE_HELP)
    flags = parser.parse_args()
    print(processor())
    unit = yardstick(flags.data)
    samples = {name: cld_hits(flags.data, name) for name in RECORDED}
    samples["100,000 hits an event"] = repeat(samples["cld_zqq_91GeV"], 400_000, 100_000)
    rows = []
    for name, sample in samples.items():
        scale = 1e9 / count_hits(sample)
        peers = [k4clue(flags.k4clue, sample)] if flags.k4clue else []
        ours, *timed = (t * scale for t in best_times(partial(run_ours, sample, threads=1), *peers, seconds=4))
        carried = RECORDED[name] * unit * len(sample["barrel"][0]) * scale if unit and name in RECORDED else None
        peer = timed[0] if timed else carried
        single = one_at_a_time(sample) * scale
        rows.append([name, ours, single, timed[0] if timed else None, carried, peer and peer / ours])
    print_table(["ns a hit", "all events", "one event a call", "k4Clue", "k4Clue by yardstick", "ratio"], rows)

    rows = []
    for name in RECORDED:
        sample = repeat(samples[name], 2_000_000)
        one, two = best_times(*(partial(run_ours, sample, threads=n) for n in (1, 2)), seconds=4)
        rows.append([name, one / two])
    print_table(["2,000,000 hits", "two threads over one"], rows)
    print_table(
        ["hits in one layer", "ns a hit"], [[n, at_equal_density(n) * 1e9] for n in (10**3, 10**4, 10**5, 10**6)]
    )


if __name__ == "__main__":
    main()
