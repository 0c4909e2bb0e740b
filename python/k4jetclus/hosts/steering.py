"""Running options files, with stand-ins for the modules that they import from a Key4hep stack."""

import argparse
import contextlib
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from k4jetclus import shipped
from k4jetclus.errors import InputError, suggest
from k4jetclus.hosts.configurables import Catalogue
from k4jetclus.hosts.levels import LEVELS


def _module(name: str, **members: Any) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(members, __path__=[])
    return module


@contextlib.contextmanager
def _stand_ins(catalogue: Catalogue, parser: argparse.ArgumentParser) -> Iterator[None]:
    def component(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name not in catalogue.names():
            raise InputError(
                f"the embedded runner has no '{name}', and other packages' components need a Key4hep stack; "
                + suggest(name, catalogue.names())
            )
        return catalogue[name]

    manager = catalogue["ApplicationMgr"]
    arguments = _module("k4FWCore.parseArgs", parser=parser)
    configuration = _module("Gaudi.Configuration", ApplicationMgr=manager, **LEVELS)
    modules = [
        _module("Configurables", __getattr__=component),
        _module("k4FWCore", ApplicationMgr=manager, IOSvc=catalogue["IOSvc"], parseArgs=arguments),
        _module("Gaudi", Configuration=configuration),
        _module("GaudiKernel"),
        _module("GaudiKernel.Constants", **LEVELS),
        arguments,
        configuration,
    ]
    hidden = {m.__name__: sys.modules[m.__name__] for m in modules if m.__name__ in sys.modules}
    sys.modules.update({module.__name__: module for module in modules})
    try:
        yield
    finally:
        for module in modules:
            del sys.modules[module.__name__]
        sys.modules.update(hidden)


def find_options(name: str) -> Path:
    """The file of that name, or else the shipped one, which is how an installed package finds its own."""
    path = Path(name)
    if path.exists():
        return path
    ours = {each.name: each for each in shipped.OPTIONS.glob("*.py")}
    if path.parent not in (Path(), Path("options")):
        raise InputError(f"{name}: no such file")
    if path.name not in ours:
        raise InputError(f"{name}: no such file, and no shipped options of that name; {suggest(path.name, ours)}")
    return ours[path.name]


def load(paths: list[Path], parser: argparse.ArgumentParser) -> Catalogue:
    catalogue = Catalogue()
    with _stand_ins(catalogue, parser):
        for path in paths:
            try:
                exec(compile(path.read_bytes(), path, "exec"), {"__file__": str(path.resolve()), "__name__": "options"})
            except Exception as error:
                lines = [
                    frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
                ]
                where = f"{path}, line {lines[-1]}" if lines else path
                kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
                raise InputError(f"{where}: {kind}{error}") from error
    return catalogue
