import pytest

from tests.support.load import write_load


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """Every producer twice, each trace spread over the whole file."""
    path = tmp_path_factory.mktemp("load") / "load.jsonl"
    assert write_load(path, 590, scatter=True)["runs"] == 590
    return path
