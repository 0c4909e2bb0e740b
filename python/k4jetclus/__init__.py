"""Calorimeter clustering, jets, event shapes, top tagging and unfolding. Units are GeV, mm and ns."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from k4jetclus.calo.clue import ClueResult as ClueResult
    from k4jetclus.calo.clue import clue as clue
    from k4jetclus.calo.noise import add_noise as add_noise
    from k4jetclus.calo.noise import prefilter as prefilter
    from k4jetclus.calo.scan import scan_clue as scan_clue
    from k4jetclus.calo.sliding_window import sliding_window as sliding_window
    from k4jetclus.calo.topological import topological_clusters as topological_clusters
    from k4jetclus.edm.arrays import read as read
    from k4jetclus.errors import InputError as InputError
    from k4jetclus.fisher import fisher_information as fisher_information
    from k4jetclus.generators.pythia import generate_events as generate_events
    from k4jetclus.inputs import find_inputs as find_inputs
    from k4jetclus.jets.clustering import cluster_jets as cluster_jets
    from k4jetclus.jets.optimal import optimal_jets as optimal_jets
    from k4jetclus.measurement.result import read_measurement as read_measurement
    from k4jetclus.measurement.tables import aleph_thrust as aleph_thrust
    from k4jetclus.measurement.tables import read_reference as read_reference
    from k4jetclus.shapes.calls import event_shapes as event_shapes
    from k4jetclus.shapes.calls import thrust as thrust
    from k4jetclus.shipped import sample as sample
    from k4jetclus.tagging.deconstruction import shower_deconstruction as shower_deconstruction
    from k4jetclus.tagging.fat_jets import fat_jets as fat_jets
    from k4jetclus.tagging.fat_jets import microjets as microjets
    from k4jetclus.tagging.taggers import top_tag as top_tag
    from k4jetclus.unfolding.classifiers import Network as Network
    from k4jetclus.unfolding.ibu import ibu as ibu
    from k4jetclus.unfolding.omnifold import omnifold as omnifold
    from k4jetclus.unfolding.samples import OverlapWarning as OverlapWarning
    from k4jetclus.unfolding.selection import aleph_cleaning as aleph_cleaning
    from k4jetclus.unfolding.selection import aleph_selection as aleph_selection
    from k4jetclus.unfolding.selection import cut_flow as cut_flow

# Loaded on first use, so that a job imports only what it needs.
_HOMES = {
    "ClueResult": "calo.clue",
    "InputError": "errors",
    "Network": "unfolding.classifiers",
    "OverlapWarning": "unfolding.samples",
    "add_noise": "calo.noise",
    "clue": "calo.clue",
    "cluster_jets": "jets.clustering",
    "event_shapes": "shapes.calls",
    "fat_jets": "tagging.fat_jets",
    "find_inputs": "inputs",
    "fisher_information": "fisher",
    "generate_events": "generators.pythia",
    "ibu": "unfolding.ibu",
    "microjets": "tagging.fat_jets",
    "omnifold": "unfolding.omnifold",
    "optimal_jets": "jets.optimal",
    "prefilter": "calo.noise",
    "read": "edm.arrays",
    "sample": "shipped",
    "scan_clue": "calo.scan",
    "shower_deconstruction": "tagging.deconstruction",
    "sliding_window": "calo.sliding_window",
    "thrust": "shapes.calls",
    "top_tag": "tagging.taggers",
    "topological_clusters": "calo.topological",
    "aleph_selection": "unfolding.selection",
    "aleph_cleaning": "unfolding.selection",
    "cut_flow": "unfolding.selection",
    "read_measurement": "measurement.result",
    "read_reference": "measurement.tables",
    "aleph_thrust": "measurement.tables",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'k4jetclus' has no attribute '{name}'")
    globals()[name] = getattr(importlib.import_module(f"k4jetclus.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
