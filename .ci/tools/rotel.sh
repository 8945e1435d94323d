#!/usr/bin/env bash
# rotel, an independent OTLP collector, to forward traces to the server.
set -euo pipefail

target="${TRACEGRADE_TOOLS:-$HOME/.cache/tracegrade-tools}/rotel"
[ -x "$target/bin/pip" ] || python3 -m venv "$target"
"$target/bin/pip" install --quiet rotel==0.0.1a15
ln -sf "$(find "$target/lib" -name rotel-agent -type f)" "$target/bin/rotel-agent"
