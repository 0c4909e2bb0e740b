import fnmatch

import numpy as np
import pytest

from k4jetclus import InputError
from k4jetclus.cellid import decode, parse_encoding
from k4jetclus.edm.keep_drop import KeepDrop


@pytest.mark.parametrize("seed", range(40))
def test_cell_ids_decode_to_what_was_packed(seed):
    rng = np.random.default_rng(seed)
    edges = [0, *sorted(rng.choice(np.arange(1, 64), seed % 7, replace=False).tolist()), 64]
    parts, values, packed, skipped = [], {}, 0, False
    for i, (offset, width) in enumerate(zip(edges, np.diff(edges).tolist(), strict=False)):
        if i and rng.random() < 0.2:
            skipped = True
            continue
        signed = bool(rng.integers(2)) or width == 64
        values[f"f{i}"] = int.from_bytes(rng.bytes(8)) % 2**width - signed * 2 ** (width - 1)
        packed |= values[f"f{i}"] % 2**width << offset
        parts.append(f" f{i}:{f'{offset}:' if skipped or rng.integers(2) else ''}{-width if signed else width}")
        skipped = False
    cell_id = np.array([packed], np.uint64).view(np.int64)
    assert {name: decode(cell_id, *field)[0] for name, field in parse_encoding(",".join(parts)).items()} == values


@pytest.mark.parametrize("encoding", ["layer", "layer:x", "a:1:2:3", "a:0", "a:60,b:5", "a:8,b:4:8", "a:1,a:1"])
def test_bad_encodings(encoding):
    with pytest.raises(InputError, match=f"cellID encoding '{encoding}'"):
        parse_encoding(encoding)


@pytest.mark.parametrize("seed", range(20))
def test_last_matching_command_wins(seed):
    rng = np.random.default_rng(seed)
    rules = [(rng.choice(["keep", "drop"]), "".join(rng.choice(list("ab*?"), rng.integers(1, 4)))) for _ in range(4)]
    switch = KeepDrop([f" {action}  {pattern}\r" for action, pattern in rules])
    for name in ("a", "b", "ab", "ba", "aab", "bbb"):
        matching = [action for action, pattern in rules if fnmatch.fnmatchcase(name, pattern)]
        assert switch.keeps(name, "T") == (["keep", *matching][-1] == "keep")


def test_commands_by_type_and_bad_ones():
    switch = KeepDrop(["drop type edm4hep::ClusterCollection", "keep Mine[1]"])
    assert [switch.keeps(name, "edm4hep::ClusterCollection") for name in ("Mine1", "Mine[1]")] == [False, True]
    assert switch.keeps("Other", "edm4hep::TrackCollection")
    for command in ("keep", "kepe *", "drop a b"):
        with pytest.raises(InputError, match="outputCommands"):
            KeepDrop([command])
