"""Fails with advice if this Python lacks a package that pyproject.toml asks for."""

import shlex
import sys
import tomllib
from importlib import metadata
from pathlib import Path


def is_met(requirement: str) -> bool:
    try:
        from packaging.requirements import Requirement  # awkward needs it, so without it something is missing

        wanted = Requirement(requirement)
        return wanted.specifier.contains(metadata.version(wanted.name), prereleases=True)
    except ImportError:
        return False


project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
if missing := [requirement for requirement in project["dependencies"] if not is_met(requirement)]:
    sys.exit(
        f"{sys.executable} lacks Python packages that k4jetclus needs. Add them in a virtual environment on top "
        "of the stack, then configure again with `cmake --fresh`:\n"
        "  python -m venv --system-site-packages venv\n"
        "  source venv/bin/activate\n"
        f"  pip install {shlex.join(missing)}\n"
        "  export PYTHONPATH=$(python -c 'import site; print(site.getsitepackages()[0])'):$PYTHONPATH"
    )
