import gc

import pytest

from tests.support.model_server import ModelServer


@pytest.fixture
def server(monkeypatch, tmp_path):
    gc.collect()  # judges of earlier tests would share their spending
    with ModelServer() as server:
        for name, value in {**server.env, "XDG_CACHE_HOME": str(tmp_path)}.items():
            monkeypatch.setenv(name, value)
        yield server
