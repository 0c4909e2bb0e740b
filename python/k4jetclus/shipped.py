"""Where the options files, samples and data model that come with the package are."""

from pathlib import Path

from k4jetclus.errors import InputError, suggest

_PACKAGE = Path(__file__).resolve().parent
# An installation has under share/ what a checkout has under its root.
_ROOT = _PACKAGE / "share" if (_PACKAGE / "share").is_dir() else _PACKAGE.parents[1]

OPTIONS = _ROOT / "options"
SAMPLES = _ROOT / "test" / "data" / "samples"
DATAMODELS = {"edm4hep": _PACKAGE / "edm" / "edm4hep.yaml", "k4jetclus": _ROOT / "k4jetclus" / "datamodel.yaml"}


def sample(name: str) -> str:
    """The path of a shipped EDM4hep sample, such as "cld_gamma_10GeV"."""
    paths = {path.name.removesuffix(".edm4hep.root"): path for path in SAMPLES.iterdir()}
    if name not in paths:
        raise InputError(f"no sample is called '{name}'; {suggest(name, paths)}")
    return str(paths[name])
