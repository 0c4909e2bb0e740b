from pathlib import Path

import awkward as ak
import numpy as np
import pyhepmc
import pytest
from numpy.testing import assert_allclose

from jobs import command, contents, load
from k4jetclus import read
from k4jetclus.momenta import as_momenta


def totals(particles):
    columns, rows = as_momenta(particles)
    return np.add.reduceat(np.transpose(columns), rows.offsets[:-1])


@pytest.mark.parametrize(
    ("process", "energy"), [("zqq", 91.1876), ("ww", 180), ("ttbar", 365), ("pp_top", 14000), ("pp_qcd", 14000)]
)
def test_processes_conserve_momentum_and_charge(process, energy):
    command("generate", process, "-n", 3)
    record, partons, hadrons = (read(f"{process}.root", name) for name in ("MCParticles", "Partons", "Hadrons"))
    final = record[record.generatorStatus == 1]
    for particles in (final, partons):
        assert_allclose(totals(particles), [(0, 0, 0, energy)] * 3, atol=1e-5 * energy)
    assert ak.sum(hadrons.charge, axis=1).tolist() == [2 if energy == 14000 else 0] * 3
    assert 21 in ak.ravel(partons.PDG).tolist() and 21 not in ak.ravel(hadrons.PDG).tolist()


def test_seed_and_card():
    Path("card.cmnd").write_text("Beams:eCM = 200 ! GeV\n\n! a comment\n", encoding="utf-8-sig", newline="\r\n")
    command("generate", "zqq", "-n", 2, "--card", "card.cmnd", "-o", "card.root")
    for seed in (1, 2):
        command("generate", "zqq", "-n", 2, "--set", "Beams:eCM = 200", "--seed", seed, "-o", f"{seed}.root")
    assert contents("card.root") == contents("1.root") != contents("2.root")
    assert_allclose(totals(read("card.root", "Partons"))[:, 3], 200, rtol=1e-5)


def test_hepmc():
    event, vertex = pyhepmc.GenEvent(pyhepmc.Units.MEV, pyhepmc.Units.CM), pyhepmc.GenVertex((1, 2, 3, 0))
    vertex.add_particle_in(pyhepmc.GenParticle((0, 0, 0, 139.57), 211, 2))
    vertex.add_particle_out(pyhepmc.GenParticle((29.79, 0, 0, 109.78), -13, 1))
    vertex.add_particle_out(pyhepmc.GenParticle((-29.79, 0, 0, 29.79), 14, 1))
    event.add_vertex(vertex)
    with pyhepmc.open("in.hepmc.gz", "w") as file:
        file.write(event)
    command("convert", "in.hepmc.gz", "out.root")
    for source in ("in.hepmc.gz", "out.root"):
        assert_allclose(totals(read(source, "Hadrons")), [(0.02979, 0, 0, 0.10978)], rtol=1e-6)
    record = load("out.root")[0]["MCParticles"]
    assert record.data[["PDG", "charge", "vertex.y"]].tolist() == [(211, 1, 0), (-13, 1, 20), (14, 0, 20)]
    assert record.get_list("daughters").values.tolist() == [(1, record.id), (2, record.id)]
    assert record.get_list("parents").values.tolist() == [(0, record.id)] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["generate", "zq"], "unknown process 'zq'.*zqq"),
        (["generate", "zqq", "--set", "No:such = 1"], "No:such = 1"),
        (["generate", "zqq", "--card", "absent.cmnd"], "absent.cmnd"),
        (["convert", "absent.hepmc", "out.root"], "absent.hepmc: no such file"),
        (["convert", __file__, "out.root"], "HepMC"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(SystemExit, match=message):
        command(*arguments)
    assert not list(Path().iterdir())
