"""Builds and installs the plugin in a real Key4hep stack, as a user would.

The stack is the one whose set-up script K4JETCLUS_STACK names, or else the one on the path. ctest passes its
own build folder as K4JETCLUS_BUILD.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@dataclass
class Shell:
    environment: dict

    def call(self, *command, check=True, **variables):
        done = subprocess.run(
            list(map(str, command)),
            env=self.environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        assert not check or done.returncode == 0, done.stdout[-6000:]
        return done

    def python(self, code):
        """What the code prints last, as JSON."""
        return json.loads(self.call("python", "-c", code).stdout.splitlines()[-1])

    def with_paths(self, **folders):
        joined = {
            name: os.pathsep.join(filter(None, [*map(str, new), self.environment.get(name)]))
            for name, new in folders.items()
        }
        return Shell(self.environment | joined)

    def with_package(self, prefix):
        libraries = list(prefix.glob("lib*"))
        return self.with_paths(
            PATH=[prefix / "bin"],
            CMAKE_PREFIX_PATH=[prefix],
            LD_LIBRARY_PATH=libraries,
            GAUDI_PLUGIN_PATH=libraries,
            PYTHONPATH=[*prefix.glob("python"), *prefix.glob("lib*/python*/site-packages")],
            ROOT_INCLUDE_PATH=[prefix / "include"],
        )


@pytest.fixture(scope="session")
def stack():
    """The stack alone, without k4jetclus."""
    environment = dict(os.environ)
    if script := os.environ.get("K4JETCLUS_STACK"):
        dump = "import json, os; print(json.dumps(dict(os.environ)))"
        sourcing = ["bash", "-c", 'script=$1 python=$2 dump=$3; set --; . "$script" >&2; "$python" -I -c "$dump"', "-"]
        environment = json.loads(subprocess.check_output([*sourcing, script, sys.executable, dump]))
    elif not shutil.which("gaudirun.py"):
        pytest.skip("no Key4hep stack: set one up, or name its set-up script in K4JETCLUS_STACK")
    # scripts/run puts its own environment first, and its k4run and python are not the stack's.
    own = str(ROOT / ".venv" / "bin")
    environment["PATH"] = os.pathsep.join(folder for folder in environment["PATH"].split(os.pathsep) if folder != own)
    return Shell(environment)


@pytest.fixture(scope="session")
def workspace(stack):
    """Kept between runs, one for each stack."""
    gaudi = shutil.which("gaudirun.py", path=stack.environment["PATH"])
    return ROOT / "build" / f"tests-{hashlib.sha256(gaudi.encode()).hexdigest()[:8]}"


@pytest.fixture(scope="session")
def builder(stack, workspace):
    """The stack with our Python dependencies, added as CMake advises if it lacks them."""
    check = ["python", ROOT / "cmake" / "check_python.py"]
    if stack.call(*check, check=False).returncode == 0:
        return stack
    venv = workspace / "venv"
    if not venv.exists():
        stack.call("python", "-m", "venv", "--system-site-packages", venv)
    shell = stack.with_paths(PATH=[venv / "bin"], PYTHONPATH=venv.glob("lib/python*/site-packages"))
    shell.environment["VIRTUAL_ENV"] = str(venv)
    if shell.call(*check, check=False).returncode:
        shell.call("pip", "install", *tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    return shell


@pytest.fixture(scope="session")
def prefix(builder, workspace, tmp_path_factory):
    build = os.environ.get("K4JETCLUS_BUILD")
    if not build:
        build = workspace / "k4jetclus"
        builder.call("cmake", "-S", ROOT, "-B", build, "-DCMAKE_BUILD_TYPE=None")
        builder.call("cmake", "--build", build, "-j", os.cpu_count())
    folder = tmp_path_factory.mktemp("prefix")
    builder.call("cmake", "--install", build, "--prefix", folder)
    return folder


@pytest.fixture(scope="session")
def gaudi(builder, prefix):
    """The stack with k4jetclus installed."""
    return builder.with_package(prefix)


@pytest.fixture(scope="session")
def with_downstream(gaudi, tmp_path_factory):
    build = tmp_path_factory.mktemp("downstream")
    gaudi.call("cmake", "-S", Path(__file__).with_name("downstream"), "-B", build)
    gaudi.call("cmake", "--build", build)
    return gaudi.with_paths(LD_LIBRARY_PATH=[build], GAUDI_PLUGIN_PATH=[build], PYTHONPATH=[build / "genConfDir"])
