"""What can be checked without Grafana or Docker, and what all Collector configs have in common."""

import json
import re
import runpy

import pytest
import yaml

from tests.support.optional import ROOT
from tracegrade.cli.config import load_config
from tracegrade.cli.serve import command

FOLDER = ROOT / "collectors"
CONFIGS = ["to-files.yaml", "to-server.yaml", "evaluations.yaml", "load-balancing.yaml"]


def load(name):
    return yaml.safe_load((FOLDER / name).read_text())


@pytest.mark.parametrize("name", CONFIGS)
def test_a_config_listens_on_loopback_takes_large_requests_and_guards_its_memory(name):
    config = load(name)
    assert config["receivers"] == load("to-server.yaml")["receivers"]
    for protocol in config["receivers"]["otlp"]["protocols"].values():
        assert protocol["endpoint"].startswith("${env:COLLECTOR_HOST:-127.0.0.1}:")
    assert {pipeline["processors"][0] for pipeline in config["service"]["pipelines"].values()} == {"memory_limiter"}


def test_compose_has_the_release_of_the_collector_that_the_tests_run():
    release = re.search(r"beta=v(\S+)", (ROOT / ".ci" / "tools" / "collector.sh").read_text())[1]
    assert load("compose.yaml")["services"]["collector"]["image"].endswith(f":{release}")


def test_compose_wires_existing_files_to_existing_services_on_loopback():
    compose = load("compose.yaml")
    services = compose["services"]
    for service in services.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        assert "build" in service or re.search(r":v?\d", service["image"])
        for source in (volume.split(":")[0] for volume in service.get("volumes", ())):
            assert source in compose["volumes"] or (FOLDER / source).exists()
            if source.removeprefix("./") in CONFIGS:
                assert set(re.findall(r"\$\{env:(\w+)", (FOLDER / source).read_text())) == set(service["environment"])
    jobs = load("prometheus/prometheus.yml")["scrape_configs"]
    addresses = [job["static_configs"][0]["targets"][0] for job in jobs]
    addresses.append(load("grafana/provisioning/datasources/prometheus.yaml")["datasources"][0]["url"])
    addresses += [value for service in services.values() for value in service.get("environment", {}).values()]
    hosts = set(re.findall(r"([a-z]+):\d{4}", " ".join(addresses)))
    assert hosts == {"tracegrade", "evaluations", "jaeger", "prometheus"} <= set(services)
    assert jobs[0]["authorization"]["credentials_file"] == f"/run/secrets/{services['prometheus']['secrets'][0]}"
    dashboards = load("grafana/provisioning/dashboards/tracegrade.yaml")["providers"][0]["options"]["path"]
    assert f"./grafana/dashboards:{dashboards}:ro" in services["grafana"]["volumes"]


def test_the_image_copies_what_exists_and_starts_a_valid_command(tmp_path):
    text = (FOLDER / "Dockerfile").read_text()
    assert all((ROOT / name).exists() for names in re.findall(r"COPY (.+) \S+", text) for name in names.split())
    _, _, *flags = json.loads(re.search(r"ENTRYPOINT (.+)", text)[1])
    parsed = command.make_context("serve", flags + load("compose.yaml")["services"]["tracegrade"]["command"]).params
    assert not parsed["allow_unauthenticated"]
    assert (
        sorted(parsed[name][-4:] for name in ("http", "grpc", "metrics")) == re.search("EXPOSE (.+)", text)[1].split()
    )
    assert len(load_config(FOLDER / "tracegrade.yaml").evaluators) == 3


def test_the_dashboard_is_what_its_script_builds():
    script = runpy.run_path(str(FOLDER / "grafana" / "build_dashboard.py"))
    assert script["TARGET"].read_text() == script["build"]()
    places = [panel["gridPos"] for panel in json.loads(script["build"]())["panels"]]
    cells = [(x + at["x"], y + at["y"]) for at in places for x in range(at["w"]) for y in range(at["h"])]
    assert len(cells) == len(set(cells)) == 24 * (max(y for _, y in cells) + 1)
