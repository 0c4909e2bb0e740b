"""The reference samples, and FastJet's C++ on them."""

import ctypes
import shlex
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import awkward as ak
import fastjet
import numpy as np

#: p4 and offsets.
Sample = tuple[np.ndarray, np.ndarray]
_SOURCES, _PACKAGE = Path(__file__).with_name("fastjet_cpp"), Path(fastjet.__file__).parent
_HEADERS, _LIBRARIES = _PACKAGE / "include", next(_PACKAGE.glob("lib*"))


def load(data: Path, name: str, pile: int = 1) -> Sample:
    stored = np.load(data / "reference" / f"{name}.npz")
    offsets = stored["offsets"][::pile][: 6 if pile > 1 else None].copy()
    return stored["p4"][: offsets[-1]].astype(float), offsets


def head(sample: Sample, n: int) -> Sample:
    offsets = sample[1][: n + 1]
    return sample[0][: offsets[-1]], offsets


def as_awkward(sample: Sample) -> ak.Array:
    columns = dict(zip(("px", "py", "pz", "E"), sample[0].T.copy(), strict=True))
    return ak.unflatten(ak.zip(columns), np.diff(sample[1]))


def compile_driver(folder: Path) -> ctypes.CDLL:
    command = ["c++", "-O3", "-shared", "-fPIC", _SOURCES / "bare.cpp", f"-I{_HEADERS}"]
    command += [f"-L{_LIBRARIES}", f"-Wl,-rpath,{_LIBRARIES}", "-lfastjet", "-lfastjetplugins", "-lfastjettools"]
    subprocess.run([*command, "-lfastjetcontribfragile", "-o", folder / "driver.so"], check=True)
    return ctypes.CDLL(str(folder / "driver.so"))


def compile_step(folder: Path, set_up: Path) -> Path:
    """Builds the Gaudi algorithm FastJetStep. Returns a script that sets it up, after `set_up`."""
    build, script = folder / "step", folder / "with_step.sh"
    command = '. "$0"; cmake -DCMAKE_BUILD_TYPE=Release "$@" && cmake --build "$4"'
    options = ["-S", _SOURCES, "-B", build, f"-DFASTJET_HEADERS={_HEADERS}", f"-DFASTJET_LIBRARIES={_LIBRARIES}"]
    subprocess.run(["bash", "-c", command, set_up, *options], check=True, stdout=subprocess.DEVNULL)
    folders = {"LD_LIBRARY_PATH": build, "GAUDI_PLUGIN_PATH": build, "PYTHONPATH": build / "genConfDir"}
    exports = [f'export {name}={shlex.quote(str(path))}:"${name}"' for name, path in folders.items()]
    script.write_text("\n".join([f". {shlex.quote(str(set_up))}", *exports]))
    return script


def in_cpp(driver: ctypes.CDLL, sample: Sample, algorithm: str, njets: int | None) -> Callable[[], object]:
    p4, offsets = sample
    driver.load(ctypes.c_long(len(offsets) - 1), *(array.ctypes.data_as(ctypes.c_void_p) for array in (offsets, p4)))
    return partial(driver.cluster, algorithm.encode(), njets or 0)
