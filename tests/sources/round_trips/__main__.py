"""Sends the corpus through a real backend, and saves it in each form that the backend's users export.

    python -m tests.sources.round_trips phoenix|mlflow|clickhouse PYTHON FOLDER

PYTHON belongs to an environment with arize-phoenix and pyarrow, mlflow or chdb. It runs in a network namespace that
has only loopback, because Phoenix binds gRPC to every address. Each FOLDER/FORM is then a corpus for the scorer, whose
files are all named traces.jsonl. Those of FOLDER/BACKEND-pull hold the runs that a pull gave.
The exports of a few producers replace those in tests/fixtures/exports.
"""

import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.corpus import CORPUS, PRODUCERS, traces_bytes
from tests.support.encodings import protobuf, requests_in

KEPT = {
    "phoenix": ["openinference-openai", "pydantic-ai"],
    "mlflow": ["mlflow-openai"],
    "clickhouse": ["otel-openai-event", "strands"],
}
QUIET = {
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
}


def main(backend, python, folder):
    folder = Path(folder).resolve()
    (sent := folder / "sent").mkdir(parents=True, exist_ok=True)
    for producer in PRODUCERS:
        requests = [request for request in requests_in(traces_bytes(producer)) if "resourceSpans" in request]
        (sent / f"{producer}.pb").write_bytes(b"".join(map(protobuf, requests)))
    script = [python, "-m", f"tests.sources.round_trips.{backend}", folder]
    isolated = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    subprocess.run([*isolated, *script], env=os.environ | QUIET, check=True)
    for export in folder.glob(f"{backend}-*/*/traces.jsonl"):
        form, producer = export.parts[-3:-1]
        shutil.copy(CORPUS / producer / "expected.json", export.parent)
        if producer in KEPT[backend] and not form.endswith("pull"):
            (kept := CORPUS.parent / "exports" / producer / form).mkdir(parents=True, exist_ok=True)
            for file in export.iterdir() if export.is_dir() else [export]:
                (kept / f"{file.stem}.gz").write_bytes(gzip.compress(file.read_bytes(), mtime=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
