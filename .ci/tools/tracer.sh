#!/usr/bin/env bash
# Real clients, instrumentors and agent frameworks for the tracer's tests, and the peers for its benchmark.
# They patch libraries and set global providers, so they get an environment and a process of their own.
set -euo pipefail

home="${TRACEGRADE_TOOLS:-$HOME/.cache/tracegrade-tools}/tracer"
packages=(
  anthropic==2.25.0
  langchain==1.7.1
  langchain-openai==1.8.11
  langfuse==5.4.0
  langgraph==1.3.6
  msgspec
  openai==3.77.0
  openinference-instrumentation
  opentelemetry-instrumentation-genai-anthropic==1.3b0
  opentelemetry-instrumentation-genai-langchain==1.3b0
  opentelemetry-instrumentation-genai-openai==1.3b0
  opentelemetry-sdk==1.46.2
  pydantic-ai-slim==2.85.0
)

[[ "$(cat "$home/installed" 2>/dev/null)" == "${packages[*]}" ]] && exit
python3 -m venv "$home"
"$home/bin/pip" install --quiet "${packages[@]}"
echo "${packages[*]}" > "$home/installed"
