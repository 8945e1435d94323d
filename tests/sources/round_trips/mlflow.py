import subprocess
import sys
from pathlib import Path

import mlflow
from click.testing import CliRunner
from mlflow.cli.traces import commands
from mlflow.entities import AssessmentSource

from tests.sources.round_trips.steps import call, place, running

URL = "http://127.0.0.1:5000"


def command_line(*arguments):
    return CliRunner().invoke(commands, arguments, catch_exceptions=False).stdout


def round_trip(folder, batch):
    experiment = mlflow.create_experiment(producer := batch.stem)
    call(f"{URL}/v1/traces", batch.read_bytes(), **{"x-mlflow-experiment-id": experiment})
    first = mlflow.search_traces(locations=[experiment], return_type="list", include_spans=False)[0].info.trace_id
    source = AssessmentSource(source_type="CODE", source_id="rules")
    mlflow.log_feedback(trace_id=first, name="polite", value=True, rationale="Reads well.", source=source)
    mlflow.log_expectation(trace_id=first, name="topic", value="orders", source=source)
    traces = mlflow.search_traces(locations=[experiment], return_type="list")
    forms = {
        "to-json": "".join(trace.to_json() + "\n" for trace in traces),
        "get": "".join(command_line("get", "--trace-id", trace.info.trace_id) for trace in traces),
        "search": command_line("search", "--experiment-id", experiment, "--output", "json"),
    }
    for form, text in forms.items():
        place(folder, f"mlflow-{form}", producer).write_text(text, "utf-8")


def main(folder):
    mlflow.set_tracking_uri(URL)
    command = [Path(sys.executable).with_name("mlflow"), "server", "--host", "127.0.0.1", "--workers", "1"]
    command += ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    with running(command, f"{URL}/health", cwd=folder, stdout=subprocess.DEVNULL):
        for batch in sorted(folder.glob("sent/*.pb")):
            round_trip(folder, batch)


main(Path(sys.argv[1]))
