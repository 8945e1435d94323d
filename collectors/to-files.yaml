# Traces to files, for `tracegrade grade traces/`. The files hold prompts and answers.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:COLLECTOR_HOST:-127.0.0.1}:4317"}
      http: {endpoint: "${env:COLLECTOR_HOST:-127.0.0.1}:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 512, spike_limit_mib: 128}
  batch: {timeout: 1s, send_batch_size: 256, send_batch_max_size: 512}

exporters:
  # Keep the rotation: without it, the exporter empties its file at each start.
  file/traces:
    path: ${env:TRACES_DIR:-./traces}/traces.jsonl
    create_directory: true
    rotation: {max_megabytes: 100, max_backups: 100}
  # Some instrumentations put their messages in log records.
  file/logs:
    path: ${env:TRACES_DIR:-./traces}/logs.jsonl
    create_directory: true
    rotation: {max_megabytes: 100, max_backups: 100}

service:
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [file/traces]}
    logs: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [file/logs]}
