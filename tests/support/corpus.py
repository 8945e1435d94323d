"""Recorded traces with their true contents."""

import gzip
import json
from pathlib import Path

CORPUS = Path(__file__).parents[1] / "fixtures" / "corpus"
PRODUCERS = sorted(folder.name for folder in CORPUS.iterdir() if folder.is_dir())


def traces_path(producer):
    return CORPUS / producer / "traces.jsonl.gz"


def traces_bytes(producer):
    return gzip.decompress(traces_path(producer).read_bytes())


def truths(producer):
    return json.loads((CORPUS / producer / "expected.json").read_text("utf-8"))["runs"]
