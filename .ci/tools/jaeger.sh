#!/usr/bin/env bash
# A real Jaeger to pull from, and the Zipkin exporter that feeds it, which needs an older SDK of its own.
set -euo pipefail
home="${TRACEGRADE_TOOLS:-$HOME/.cache/tracegrade-tools}/jaeger"

[ -x "$home/bin/jaeger-all-in-one" ] || micromamba create -q -y -p "$home" -c conda-forge jaeger=1.31
if ! "$home/zipkin/bin/python" -c 'import opentelemetry.exporter.zipkin.json' 2>/dev/null; then
    python3 -m venv "$home/zipkin"
    "$home/zipkin/bin/pip" install -q opentelemetry-exporter-zipkin-json==1.45.1
fi
