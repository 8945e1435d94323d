import socket

import pytest


@pytest.fixture
def offline(monkeypatch):
    """Fails a test whose code looks up a host or connects to one."""
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("This test is offline.")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    assert attempts == []
