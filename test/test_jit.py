import weakref

import numba
import numpy as np
import pytest

from k4jetclus import shipped
from k4jetclus.jit import Input, _fingerprint, _source, kernel


def test_a_type_that_two_threads_have_numbered_differently():
    def first_value(values: Input):
        return values[0]["own"]

    values, compiled = np.array([(7,)], [("own", "i2")]), kernel(first_value, cache=False)
    numba.njit(lambda _: 0)(values)
    # As if another thread had not yet seen the type that this one has just registered.
    del numba.core.types.abstract._typecache[weakref.ref(numba.typeof(values))]
    assert compiled(values) == 7
    with pytest.raises(TypeError, match="No matching definition"):
        compiled(np.zeros(1))


@pytest.mark.parametrize(("changed", "matters"), [("lanes", True), ("tagging.model", True), ("calo.clue", False)])
def test_the_cache_follows_what_a_kernel_imports(monkeypatch, changed, matters):
    def edited(module):
        text, imports = _source(module)
        return text + b"#" * (module == f"k4jetclus.{changed}"), imports

    before = _fingerprint("k4jetclus.tagging.histories")
    monkeypatch.setattr("k4jetclus.jit._source", edited)
    assert (_fingerprint("k4jetclus.tagging.histories") != before) == matters


def test_the_cache_follows_the_data_model(monkeypatch, tmp_path):
    modules = "k4jetclus.algorithms.clue_step", "k4jetclus.jets.engine"
    before = [_fingerprint(module) for module in modules]
    (tmp_path / "model.yaml").write_text("another")
    monkeypatch.setitem(shipped.DATAMODELS, "k4jetclus", tmp_path / "model.yaml")
    assert [_fingerprint(module) == old for module, old in zip(modules, before, strict=True)] == [False, True]
