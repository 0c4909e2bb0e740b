"""One class an algorithm. Both hosts find the classes in this folder by themselves."""

import functools
import importlib
import re
from pathlib import Path

from k4jetclus.algorithms.base import Algorithm


@functools.cache
def algorithm_modules() -> dict[str, str]:
    """The module of each algorithm. The sources are scanned, so that a job imports only those it uses."""
    # An algorithm is a public class that derives from Algorithm or from a private class.
    return {
        name: path.stem
        for path in sorted(Path(__file__).parent.glob("*.py"))
        for name in re.findall(r"^class ([A-Z]\w*)\((?:Algorithm|_\w+)\)", path.read_text(encoding="utf-8"), re.M)
    }


def algorithm_class(name: str) -> type[Algorithm]:
    return getattr(importlib.import_module(f"{__name__}.{algorithm_modules()[name]}"), name)
