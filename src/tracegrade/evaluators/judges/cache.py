"""Verdicts on disk, so that the same question is paid for once."""

import hashlib
import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

from tracegrade.evaluators.judges.prompt import Verdict


class CachedVerdict:
    """The cache's place for one request. Reasons quote traces, so only the user can read the files."""

    def __init__(self, folder: str | Path | None, request: object) -> None:
        root = folder or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "tracegrade"
        # These variables can point a model's name at another server, such as a stand-in for tests.
        servers = {name: url for name, url in os.environ.items() if name.endswith(("_BASE_URL", "_API_BASE"))}
        key = json.dumps([request, servers], sort_keys=True, default=str)
        self._path = Path(root).expanduser() / "verdicts" / f"{hashlib.sha256(key.encode()).hexdigest()}.json"

    def load(self) -> Verdict | None:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=Verdict)
        except (OSError, ValueError):
            return None

    def save(self, verdict: Verdict) -> None:
        with suppress(OSError):  # a verdict that was paid for outlives a full or read-only disk
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._path.parent, delete=False) as file:
                file.write(msgspec.json.encode(verdict))
            Path(file.name).replace(self._path)
