# Traces to files, for `tracegrade grade traces/`. The files hold prompts and answers.
receivers:
  otlp:
    protocols:
      # 64 MiB, as the server takes. At the defaults of 4 and 20 MiB, a burst of long prompts is refused for good.
      grpc: {endpoint: "${env:COLLECTOR_HOST:-127.0.0.1}:4317", max_recv_msg_size_mib: 64}
      http: {endpoint: "${env:COLLECTOR_HOST:-127.0.0.1}:4318", max_request_body_size: 67108864}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 512, spike_limit_mib: 128}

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
    # No batch processor: a request is acknowledged only once it is written.
    traces: {receivers: [otlp], processors: [memory_limiter], exporters: [file/traces]}
    logs: {receivers: [otlp], processors: [memory_limiter], exporters: [file/logs]}
