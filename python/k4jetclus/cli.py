"""The commands `k4jetclus` and `k4run`."""

import argparse
import gc
import importlib
import os
import signal
import sys
from pathlib import Path

from k4jetclus import __version__
from k4jetclus.errors import InputError

#: Each command's module, its function of (program, arguments), and what it does.
_COMMANDS = {
    "run": ("hosts.embedded", "run_command", "run k4FWCore steering files on the embedded runner"),
    "generate": ("generators.commands", "generate", "generate events with Pythia 8"),
    "info": ("inspecting.info", "info", "list a file's events, collections, types and encodings"),
    "display": ("inspecting.display", "display", "draw one event's hits, showers and jets"),
    "scan": ("inspecting.scan", "scan", "scan CLUE's parameters on a file"),
    "unfold": ("measurement.command", "unfold", "measure a distribution by unbinned unfolding"),
    "convert": ("generators.commands", "convert", "convert a HepMC file to EDM4hep"),
}


def _execute(program: str, command: str, arguments: list[str]) -> None:
    # Batch systems stop jobs with SIGTERM. As an exception it lets partial files be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    gc.set_threshold(200_000)  # collecting among the objects that imports create is a tenth of a short job
    try:
        module, function, _ = _COMMANDS[command]
        getattr(importlib.import_module(f"k4jetclus.{module}"), function)(program, arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it ends
        sys.exit(128 + signal.SIGPIPE)
    except InputError as error:
        sys.exit(f"{program}: error: {error}")
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)


def main() -> None:
    parser = argparse.ArgumentParser(
        "k4jetclus",
        description="Fast calorimeter clustering, jets, event shapes, top tagging and unfolding for Key4hep",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (*_, description) in _COMMANDS.items():
        commands.add_parser(name, help=description)
    command = parser.parse_args(sys.argv[1:2]).command
    _execute(f"k4jetclus {command}", command, sys.argv[2:])


def _key4hep_k4run() -> Path | None:
    for folder in os.get_exec_path():
        candidate = Path(folder, "k4run")
        if os.access(candidate, os.R_OK | os.X_OK) and candidate.is_file() and b"k4FWCore" in candidate.read_bytes():
            return candidate
    return None


def k4run() -> None:
    """Hands over to Key4hep's own k4run if it is on the path."""
    if theirs := _key4hep_k4run():
        os.execv(theirs, [str(theirs), *sys.argv[1:]])
    _execute("k4run", "run", sys.argv[1:])
