# What `--emit-otlp` sends: metrics for Prometheus to scrape, spans to Jaeger, and events to a file.
receivers:
  otlp:
    protocols:
      # 64 MiB, as the server takes. At the defaults of 4 and 20 MiB, a burst of long prompts is refused for good.
      grpc: {endpoint: "${env:COLLECTOR_HOST:-127.0.0.1}:4317", max_recv_msg_size_mib: 64}
      http: {endpoint: "${env:COLLECTOR_HOST:-127.0.0.1}:4318", max_request_body_size: 67108864}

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
    sending_queue:
      batch: {sizer: bytes, min_size: 100000, max_size: 4000000}  # a backend usually keeps gRPC's limit of 4 MiB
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
