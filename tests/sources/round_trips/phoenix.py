import json
import os
import subprocess
import sys
from pathlib import Path

from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from phoenix.client import Client

from tests.sources.round_trips.steps import call, place, running, wait_for

URL = "http://127.0.0.1:6006"


def send(batch):
    """Into a project named after the producer. Its first span and trace are annotated."""
    data = TracesData.FromString(batch.read_bytes())
    for group in data.resource_spans:
        group.resource.attributes.add(key="openinference.project.name").value.string_value = batch.stem
    spans = [span for group in data.resource_spans for scope in group.scope_spans for span in scope.spans]
    call(f"{URL}/v1/traces", data.SerializeToString())
    wait_for(lambda: len(json.loads(call(f"{URL}/v1/projects/{batch.stem}/spans?limit=1000"))["data"]) == len(spans))
    for kind, target in (("span", spans[0].span_id), ("trace", spans[0].trace_id)):
        result = {"label": "good", "score": 1, "explanation": "Reads well."}
        note = {f"{kind}_id": target.hex(), "name": f"{kind} review", "annotator_kind": "LLM", "result": result}
        call(f"{URL}/v1/{kind}_annotations?sync=true", {"data": [note]})


def export(folder, producer):
    for form, path in (("rest", "spans"), ("rest-otlp", "spans/otlpv1")):
        place(folder, f"phoenix-{form}", producer).write_bytes(call(f"{URL}/v1/projects/{producer}/{path}?limit=1000"))
    spans = Client(base_url=URL).spans
    frame = spans.get_spans_dataframe(project_identifier=producer, timeout=120)
    frame.to_csv(place(folder, "phoenix-csv", producer))
    frame.to_json(place(folder, "phoenix-jsonl", producer), orient="records", lines=True)
    try:
        frame.to_parquet(place(folder, "phoenix-parquet", producer))
    except (ValueError, TypeError, NotImplementedError) as error:
        print(f"pandas cannot write {producer} as Parquet: {str(error)[:200]}")
    notes = spans.get_span_annotations_dataframe(spans_dataframe=frame, project_identifier=producer, timeout=120)
    notes.to_csv(folder / f"{producer}-annotations.csv")


def pull(folder, producer):
    command = ["tracegrade", "runs", f"phoenix+{URL}", "--since", "2020-01-01", "--service", producer, "--json"]
    with place(folder, "phoenix-pull", producer).open("wb") as runs:
        subprocess.run(command, stdout=runs, check=True)


def main(folder):
    settings = os.environ | {"PHOENIX_WORKING_DIR": str(folder / "phoenix"), "PHOENIX_HOST": "127.0.0.1"}
    command = [Path(sys.executable).with_name("phoenix"), "serve"]
    with running(command, f"{URL}/healthz", env=settings, stdout=subprocess.DEVNULL):
        for batch in sorted(folder.glob("sent/*.pb")):
            if not place(folder, "phoenix-csv", batch.stem).exists():
                send(batch)
                export(folder, batch.stem)
            pull(folder, batch.stem)


main(Path(sys.argv[1]))
