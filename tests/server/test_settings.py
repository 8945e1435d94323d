"""The flags of `tracegrade serve`, checked without listening anywhere."""

import pytest

import tracegrade.server
from tracegrade.cli import run
from tracegrade.server.settings import TOKEN_VARIABLE


@pytest.fixture
def settings_of(monkeypatch):
    def settings_of(*flags):
        """None when the command refuses."""
        served = []
        monkeypatch.setattr(tracegrade.server, "serve", lambda settings, _: served.append(settings))
        assert run(["serve", "--data", "data", *flags]) == (0 if served else 2)
        return served[0] if served else None

    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    return settings_of


def test_it_listens_on_loopback_or_only_where_it_is_told(settings_of):
    def addresses(*flags):
        settings = settings_of(*flags)
        return [address and str(address) for address in (settings.http, settings.grpc, settings.metrics)]

    assert addresses() == ["127.0.0.1:4318", "127.0.0.1:4317", "127.0.0.1:9464"]
    assert addresses("--http", "localhost:1") == ["localhost:1", None, None]
    assert addresses("--grpc", "[::1]:2") == [None, "[::1]:2", "127.0.0.1:9464"]


@pytest.mark.parametrize("flag", ["--http", "--grpc", "--metrics"])
@pytest.mark.parametrize("address", ["0.0.0.0:1", "[::]:1", "localhost.invalid:1"])
def test_any_other_address_needs_a_token_or_an_opt_out(settings_of, monkeypatch, capsys, flag, address):
    monkeypatch.setenv(TOKEN_VARIABLE, " ")
    assert settings_of(flag, address) is None
    assert TOKEN_VARIABLE in capsys.readouterr().err
    assert settings_of(flag, address, "--allow-unauthenticated").admits("")
    monkeypatch.setenv(TOKEN_VARIABLE, "sesame\n")
    settings = settings_of(flag, address)
    assert [settings.admits(header) for header in ("bearer sesame", "Basic sesame", "")] == [True, False, False]
    assert "sesame" not in repr(settings)


def test_amounts_are_read_as_people_type_them(settings_of):
    settings = settings_of("--quiet-time", "5s", "--deadline", "1.5 h", "--max-size", "2gb", "--max-body", "1MiB")
    assert (settings.quiet_s, settings.deadline_s) == (5, 5400)
    assert (settings.max_store_bytes, settings.max_body_bytes) == (2 * 10**9, 2**20)
    for flags in (["--retention", "0d"], ["--retention", "soon"], ["--retention", "7"], ["--deadline", "1s"]):
        assert settings_of(*flags) is None
