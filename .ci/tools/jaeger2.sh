#!/usr/bin/env bash
# Jaeger 2, which is cmd/jaeger of the module's release 1.75. Needs Go.
set -euo pipefail

target="${TRACEGRADE_TOOLS:-$HOME/.cache/tracegrade-tools}/jaeger2"
source "$(dirname "$0")/collector/go-build.bash"

program=github.com/jaegertracing/jaeger/cmd/jaeger
quietly go get -tool "$program@v1.75.0"
# Jaeger never calls the Elasticsearch client's typed API, which is over a third of the packages to compile.
quietly go mod vendor
sed -i /typedapi/d vendor/github.com/elastic/go-elasticsearch/v9/elasticsearch.go
build jaeger "$program"
