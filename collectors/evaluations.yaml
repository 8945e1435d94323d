# What `--emit-otlp` sends: metrics for Prometheus to scrape, spans to Jaeger, and events to a file.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:COLLECTOR_HOST:-127.0.0.1}:4317"}
      http: {endpoint: "${env:COLLECTOR_HOST:-127.0.0.1}:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 512, spike_limit_mib: 128}

exporters:
  prometheus:
    endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:8889
    metric_expiration: 1h  # a CI run exports once, and must outlast a restart of Prometheus
    translation_strategy: UnderscoreEscapingWithSuffixes
  otlp_grpc/jaeger:
    endpoint: ${env:TRACING_BACKEND:-127.0.0.1:14317}
    tls: {insecure: true}
  # Jaeger takes no logs. Put your log backend here.
  file/events:
    path: ${env:EVENTS_DIR:-./events}/evaluations.jsonl
    create_directory: true
    rotation: {max_megabytes: 100, max_backups: 10}

service:
  pipelines:
    metrics: {receivers: [otlp], processors: [memory_limiter], exporters: [prometheus]}
    traces: {receivers: [otlp], processors: [memory_limiter], exporters: [otlp_grpc/jaeger]}
    logs: {receivers: [otlp], processors: [memory_limiter], exporters: [file/events]}
