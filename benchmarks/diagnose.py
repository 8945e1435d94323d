"""What `diagnose` costs beside `runs --json`, in processor time: python benchmarks/diagnose.py FILE..."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import TRACEGRADE, require, start


def processor_seconds(command, source):
    with TemporaryDirectory() as folder:
        process = start([TRACEGRADE, command, source, "--json", "--workers", "1"], Path(folder))
        _, status, usage = os.wait4(process.pid, 0)
    require(status == 0, f"{command} failed on {source}")
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    for source in sys.argv[1:]:
        path = Path(source).resolve()
        reading, diagnosing = (min(processor_seconds(name, path) for _ in range(2)) for name in ("runs", "diagnose"))
        print(f"{source}: runs {reading:.1f} s, diagnose {diagnosing:.1f} s, {diagnosing / reading:.1f} times")
