import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def full_data():
    """The large samples and other people's files, which are not part of the project."""
    folder = Path(os.environ.get("K4JETCLUS_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("K4JETCLUS_DATA does not name a folder with the full test data")
    return folder


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
