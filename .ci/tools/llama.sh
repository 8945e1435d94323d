#!/usr/bin/env bash
# llama.cpp's server and a small real model, for the judges' end-to-end test.
set -euo pipefail

here="$(cd "$(dirname "$0")" && pwd)"
target="${TRACEGRADE_TOOLS:-$HOME/.cache/tracegrade-tools}/llama"
[ -f "$target/model.gguf" ] && exit 0

[ -x "$target/bin/llama-server" ] || micromamba create -q -y -p "$target" -c conda-forge 'llama.cpp=*=cpu*'

scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
python3 -m venv "$scratch/venv"
"$scratch/venv/bin/pip" install -q gguf safetensors ml_dtypes huggingface_hub
HF_HUB_DISABLE_TELEMETRY=1 "$scratch/venv/bin/python" "$here/llama_convert.py" HuggingFaceTB/SmolLM2-135M-Instruct "$scratch"
"$target/bin/llama-quantize" "$scratch/model.gguf" "$target/model.partial" Q8_0 1 >"$scratch/log" 2>&1 || { cat "$scratch/log"; exit 1; }
mv "$target/model.partial" "$target/model.gguf"
