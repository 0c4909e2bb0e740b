import re
import subprocess
import sys
from pathlib import Path

import awkward as ak
import pytest

import k4jetclus
from jobs import DATA, ENCODING, command, hit, make_hits, write_file


def rows(text):
    return {row[0]: row[1:] for line in text.splitlines() if len(row := re.split(r"\s{2,}", line)) == 3}


def test_counts_types_and_encodings(capsys):
    one = hit(0, 0, 0, 1)
    collections = {"Few": make_hits([one], [], [], []), "Many": make_hits([one] * 5, [one] * 2, [one], [one] * 2)}
    path = write_file("hits.root", collections, {"Few": ENCODING, "Many": "layer:8"})
    command("info", path)
    text = capsys.readouterr().out
    assert "events: 4\ncollections: 2\n" in text
    assert rows(text)["Many"] == ["2.5", "edm4hep::CalorimeterHit"]
    assert f"  Few\n    {ENCODING}\n  Many\n    layer:8" in text
    command("info", path, "-n", 2)
    text = capsys.readouterr().out
    assert "(first 2)" in text
    assert (rows(text)["Few"][0], rows(text)["Many"][0]) == ("0.5", "3.5")
    command("info", path, "-n", 0)
    assert re.search(r"Many\s+edm4hep::CalorimeterHit", capsys.readouterr().out)


def test_both_formats_give_the_same(capsys):
    command("info", DATA / "mixed.ttree.root", DATA / "mixed.rntuple.root")
    first, second = capsys.readouterr().out.split(str(DATA / "mixed.rntuple.root"))
    assert rows(first) == rows(second)
    assert "(subset)" in first
    assert float(rows(first)["Hits"][0]) == round(ak.mean(ak.num(k4jetclus.read(DATA / "mixed.ttree.root", "Hits"))), 1)


@pytest.mark.parametrize(("content", "message"), [(None, "no such file"), (b"text", "not a ROOT file")])
def test_a_bad_file_is_named(content, message):
    if content:
        Path("bad.root").write_bytes(content)
    with pytest.raises(SystemExit, match=f"bad.root: {message}"):
        command("info", "bad.root")


def test_other_peoples_files(full_data, capsys):
    refused = set()
    for path in full_data.rglob("*.root"):
        try:
            command("info", path, "-n", 2)
        except SystemExit:
            refused.add(path.name)
    assert refused == {"EDM4hep_example_RNTuple.root", "gev91ee_zboson_100events.root"}
    assert "GeneratorPdfInfoCollection: the type edm4hep::GeneratorPdfInfo" in capsys.readouterr().out


def test_a_closed_pipe_gives_no_traceback():
    command = [sys.executable, "-m", "k4jetclus", "info", k4jetclus.sample("zqq_91GeV")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        job.stdout.close()
        assert (job.stderr.read(), job.wait()) == (b"", 141)
