"""The embedded runner: k4run's command line, without a Key4hep stack."""

import argparse
import contextlib
import logging
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from k4jetclus.algorithms.base import Algorithm
from k4jetclus.algorithms.properties import Property
from k4jetclus.cluster import add_cluster_flags, connect, positive_count
from k4jetclus.edm.parameters import KINDS, Parameters
from k4jetclus.errors import InputError, suggest
from k4jetclus.hosts import steering
from k4jetclus.hosts.configurables import SERVICES, Catalogue, Components, Configurable
from k4jetclus.hosts.levels import LEVELS, python_level
from k4jetclus.inputs import find_inputs, is_url
from k4jetclus.output import split_folder
from k4jetclus.parallel import count_threads

if TYPE_CHECKING:
    from k4jetclus.hosts.job import Job, Tally


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def _boolean(word: str) -> bool:
    if word.lower() not in ("true", "1", "false", "0"):
        raise argparse.ArgumentTypeError(f"must be True or False, not '{word}'")
    return word.lower() in ("true", "1")


def _make_parser(program: str) -> argparse.ArgumentParser:
    parser = _Parser(program, description="Run k4FWCore steering files", add_help=False, allow_abbrev=False)
    parser.add_argument("config_files", nargs="*", metavar="OPTIONS", help="the steering files")
    parser.add_argument("-n", "--num-events", type=int, help="the number of events; -1: all")
    parser.add_argument("--dry-run", action="store_true", help="check and print the configuration, and stop")
    parser.add_argument("-l", "--list", action="store_true", help="list the components, and stop")
    parser.add_argument("--log-level", type=str.upper, choices=list(LEVELS)[:5])
    parser.add_argument("--threads", type=positive_count, help="default: all cores")
    parser.add_argument("--batch-size", type=positive_count, metavar="EVENTS", help="default: a few MB of input")
    add_cluster_flags(parser)
    parser.add_argument("--chunk-size", type=positive_count, metavar="EVENTS", help="in a Dask task; default: 64 MB")
    parser.add_argument("--split-output", action="store_true", help="on Dask: a folder with one output file a chunk")
    return parser


def _apply_flags(parser: argparse.ArgumentParser, arguments: list[str], catalogue: Catalogue) -> argparse.Namespace:
    targets: dict[str, tuple[Configurable, str]] = {}
    for name, component in catalogue.instances.items():
        for key, declared in component.declared.items():
            if isinstance(declared, Components) or declared.kind is dict or name == "ApplicationMgr":
                continue
            targets[f"{name}.{key}"] = component, key
            parser.add_argument(
                f"--{name}.{key}",
                f"--{key}.{name}",
                dest=f"{name}.{key}",
                type=_boolean if declared.kind is bool else declared.kind,
                nargs="*" if declared.is_list else None,
                default=argparse.SUPPRESS,
                metavar=declared.kind.__name__.upper(),
                help=f"{declared.help} [{getattr(component, key)}]".replace("%", "%%"),
            )
    parser.add_argument("-h", "--help", action="help", help="show this help, and stop")
    flags, unknown = parser.parse_known_args(arguments)
    if unknown:
        known = [flag for flag in parser._option_string_actions if "." not in flag or flag[2:] in targets]
        raise InputError(f"unknown argument '{unknown[0]}'; {suggest(unknown[0].partition('=')[0], known)}")
    for label in targets.keys() & vars(flags).keys():
        setattr(*targets[label], getattr(flags, label))
    return flags


def _describe(catalogue: Catalogue) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [plain(item) for item in value]
        return value.getFullName() if isinstance(value, Configurable) else value

    return {f"{n}.{key}": plain(value) for n, c in catalogue.instances.items() for key, value in c.values().items()}


def _check_output_type(name: str) -> None:
    if name == "ROOT":
        raise InputError(
            "IOSvc.OutputType: the embedded runner writes RNTuple only. In a Key4hep stack, "
            "`podio-ttree-to-rntuple --reverse IN OUT` converts it to TTree"
        )
    Property("", "", choices=("default", "rntuple")).validate("IOSvc.OutputType", name.lower())


def _put_metadata(service: Configurable, metadata: Parameters) -> None:
    for kind, example in zip(KINDS, (0, 0.0, 0.0, ""), strict=True):
        for key, value in getattr(service, f"{kind}Parameters").items():
            metadata.put(key, [Property(example, "").convert(f"MetadataSvc.{kind}Parameters['{key}']", value)], kind)


@contextlib.contextmanager
def _progress(job: "Job") -> Iterator[Callable[[int], object]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(unit=" events", leave=False, mininterval=0) as bar:

        def advance(events: int) -> None:
            bar.total = job.expected_events
            bar.update(events)

        yield advance


def _summary(tally: "Tally", seconds: float, outputs: list[str]) -> str:
    lines = [("events", f"{tally.events:,}")]
    lines += [(name, f"{count:,}") for name, count in tally.objects.items()]
    steps = ", ".join(f"{step} {spent:.2f}" for step, spent in tally.seconds.items())
    lines.append(("time", f"{seconds:.2f} s" + (f" (over all threads: {steps})" if steps else "")))
    lines.append(("output", ", ".join(filter(None, outputs)) or "none"))
    width = max(len(label) for label, _ in lines)
    return "\n".join(f"{label:{width}}  {text}" for label, text in lines)


def _list_components(catalogue: Catalogue) -> None:
    for name in catalogue.names():
        print(f"{name}: {'a service' if name in SERVICES else catalogue[name].implementation.__doc__}")


def _run(
    algorithms: list[Algorithm], catalogue: Catalogue, settings: dict[str, Any], flags: argparse.Namespace
) -> tuple["Job", "Tally"]:
    from k4jetclus.hosts import event_loop
    from k4jetclus.hosts.job import Files, Job

    io, most = catalogue.service("IOSvc"), catalogue.service("ApplicationMgr").EvtMax
    inputs, on_cluster = find_inputs(io.Input), flags.workers or flags.scheduler
    if on_cluster:  # workers may start in any folder
        inputs = [name if is_url(name) else str(Path(name).absolute()) for name in inputs]
    elif flags.split_output or flags.chunk_size:
        raise InputError("--split-output and --chunk-size need --workers or --scheduler")
    job = Job(algorithms, Files(inputs, io.Output, io.CollectionNames, io.outputCommands, io.FirstEventEntry, most))
    _put_metadata(catalogue.service("MetadataSvc"), job.metadata)
    configuration = Parameters()
    configuration.put("gaudiConfigOptions", [f'{label} = "{value!r}"\n' for label, value in settings.items()])
    with connect(flags.workers, flags.scheduler) as client, _progress(job) as progress:
        if client:
            from k4jetclus.hosts import on_dask

            sizes = flags.chunk_size, flags.batch_size
            return job, on_dask.run(job, configuration, client, sizes, flags.split_output, progress)
        pool_size = catalogue.service("AvalancheSchedulerSvc").ThreadPoolSize
        threads = count_threads(flags.threads or (pool_size if pool_size > 0 else None))
        return job, event_loop.run(job, configuration, threads, flags.batch_size, progress)


def run_command(program: str, arguments: list[str]) -> None:
    began = time.perf_counter()
    parser = _make_parser(program)
    early = parser.parse_known_args(arguments)[0]
    if early.list:
        return _list_components(Catalogue())
    sys.argv = [program, *arguments]  # options files parse it
    catalogue = steering.load([steering.find_options(name) for name in early.config_files], parser)
    manager, io = catalogue.service("ApplicationMgr"), catalogue.service("IOSvc")
    chain = catalogue.algorithms()
    flags = _apply_flags(parser, arguments, catalogue)
    if not flags.config_files:
        raise InputError(f"no options file; try `{program} options/clue_cld.py`")
    if flags.num_events is not None:
        manager.EvtMax = flags.num_events
    if flags.log_level:
        manager.OutputLevel = LEVELS[flags.log_level]
    _check_output_type(io.OutputType)

    logging.basicConfig(format="%(name)s %(levelname)s %(message)s")
    algorithms = []
    for component in chain:
        assert component.implementation is not None
        values = component.values()
        level = values.pop("OutputLevel") or manager.OutputLevel or LEVELS["INFO"]
        algorithms.append(component.implementation(component.name(), **values))
        algorithms[-1].log.setLevel(python_level(level))
    settings = _describe(catalogue)
    if flags.dry_run:
        return print("\n".join(f"{label} = {value!r}" for label, value in settings.items()))

    job, tally = _run(algorithms, catalogue, settings, flags)
    if LEVELS.get(flags.log_level, 0) <= LEVELS["INFO"]:
        output = f"{split_folder(io.Output)}/" if flags.split_output else io.Output
        print(_summary(tally, time.perf_counter() - began, [output, *job.tree_files]))
    for note in job.notes:
        print(f"note: {note}")
