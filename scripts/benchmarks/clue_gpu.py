"""CLUE on the GPU, beside one core and CLUEstering's CUDA back end."""

import ctypes
from functools import partial
from pathlib import Path

import awkward as ak
import cupy
import numpy as np

from calo_inputs import Sample, cld_hits, count_hits, repeat, run_ours
from common import best_times, make_parser, print_table, processor

CLUESTERING_HELP = (
    "a shared library around CLUEstering's batched CUDA call, with dc 15, rhoc 0.02 and dm 45; it exports "
    "prepare(int dimensions, long n_items, long* offsets, float* columns, long items_a_call, int points_a_tile), "
    "run(job, int count_clusters) and release(job)"
)


def in_3d(sample: Sample) -> Sample:
    return {"3d": [ak.concatenate(pair, axis=1) for pair in zip(*sample.values(), strict=True)]}


def as_batch_items(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """CLUEstering has no layers, so each is a batch item of its own. This sorting is not timed."""
    sizes, blocks = [], []
    for geometry, columns in sample.items():
        x, y, z, energy, layer = (ak.to_numpy(ak.flatten(column)) for column in columns)
        counts = ak.to_numpy(ak.num(columns[0]))
        if geometry == "3d":
            sizes.append(counts[counts > 0])
            blocks.append(np.array([x, y, z, energy]))
            continue
        plane = (np.hypot(x, y) * np.arctan2(y, x), z) if geometry == "barrel" else (x, y)
        item = np.repeat(np.arange(len(counts)), counts) * 128 + layer + 64 * ((z > 0) & (geometry == "endcap"))
        sizes.append(np.unique(item, return_counts=True)[1])
        blocks.append(np.array([*plane, energy])[:, np.argsort(item, kind="stable")])
    return np.concatenate([[0], *sizes]).cumsum(), np.ascontiguousarray(np.concatenate(blocks, axis=1))


def cluestering(path: Path, sample: Sample) -> tuple[float, int]:
    """Its best time over several batch and tile sizes, from its own page-locked buffers, and its clusters."""
    library = ctypes.CDLL(str(path.resolve()))
    library.prepare.restype, library.run.restype = ctypes.c_void_p, ctypes.c_long
    offsets, columns = as_batch_items(sample)
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in (offsets, columns)]
    n_items, results = len(offsets) - 1, []
    for hits_a_call in (100_000, 500_000, 2_500_000):
        for points_a_tile in (32, 128, 1024, 16_384):
            items = max(1, round(hits_a_call * n_items / offsets[-1]))
            if items > 65_535 or n_items * hits_a_call / points_a_tile > 1e9:  # its grid and its table of tiles
                continue
            sizes = ctypes.c_long(n_items), *pointers, ctypes.c_long(items), points_a_tile
            job = ctypes.c_void_p(library.prepare(len(columns) - 1, *sizes))
            if job and (clusters := library.run(job, 1)) > 0:
                results.append((best_times(partial(library.run, job, 0), seconds=0, least=2)[0], clusters))
            library.release(job)
    return min(results)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--hits", type=int, default=10_000_000)
    parser.add_argument("--cluestering", type=Path, help=CLUESTERING_HELP)
    flags = parser.parse_args()
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), "with", processor())
    photons, jets = (cld_hits(flags.data, name) for name in ("cld_gamma_10GeV", "cld_zqq_91GeV"))
    samples = {
        "photons": repeat(photons, flags.hits),
        "Z -> qq": repeat(jets, flags.hits),
        "100,000 hits an event": repeat(jets, flags.hits, 100_000),
    }
    samples["Z -> qq in 3D"] = in_3d(samples["Z -> qq"])
    rows = []
    for name, sample in samples.items():
        found = run_ours(sample, device="cuda")
        for ours, expected in zip(found, run_ours(sample), strict=True):
            assert all(ak.array_equal(getattr(ours, key), getattr(expected, key)) for key in vars(ours))
        resident = {g: [ak.to_backend(column, "cuda") for column in columns] for g, columns in sample.items()}
        core = best_times(partial(run_ours, sample, threads=1), seconds=0, least=2)[0]
        gpu, without = (best_times(partial(run_ours, s, device="cuda"), seconds=1)[0] for s in (sample, resident))
        rows.append([name, core * 1e3, gpu * 1e3, without * 1e3, core / gpu, None, None])
        if flags.cluestering:
            peer, clusters = cluestering(flags.cluestering, sample)
            print(f"{name}: {sum(ak.sum(r.status == 2) for r in found):,} clusters; CLUEstering finds {clusters:,}")
            rows[-1][-2:] = peer * 1e3, peer / gpu
    header = ["one core", "GPU", "GPU, no transfers", "over one core", "CLUEstering", "over CLUEstering"]
    print_table([f"ms for {flags.hits:,} hits", *header], rows)

    rows = []
    for n in (2_400, 10_000, 20_000, 40_000, 100_000, 300_000, 1_000_000):
        sample = repeat(jets, n)
        calls = (partial(run_ours, sample, **how) for how in ({"threads": 1}, {}, {"device": "cuda"}))
        rows.append([count_hits(sample), *(best_times(call, seconds=0.2)[0] * 1e3 for call in calls)])
    print_table(["hits, Z -> qq", "one core, ms", "all cores, ms", "GPU, ms"], rows)


if __name__ == "__main__":
    main()
