#!/usr/bin/env bash
# A real browser for the report and the web app.
set -euo pipefail

command -v chromium >/dev/null || { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y chromium; }
