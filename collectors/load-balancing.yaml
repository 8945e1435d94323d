# Several `tracegrade serve` replicas, each with its own --data folder. All of a trace goes to one replica.
extensions:
  file_storage:
    directory: ${env:QUEUE_DIR:-./queue}
    create_directory: true

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:COLLECTOR_HOST:-127.0.0.1}:4317"}
      http: {endpoint: "${env:COLLECTOR_HOST:-127.0.0.1}:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 512, spike_limit_mib: 128}

exporters:
  load_balancing:
    routing_key: traceID
    # A fixed list: changing it splits the traces that are under way between two replicas.
    resolver:
      static: {hostnames: ["tracegrade-1:4317", "tracegrade-2:4317"]}
    sending_queue: {enabled: true, storage: file_storage, queue_size: 100000}
    retry_on_failure: {enabled: true, max_elapsed_time: 0s}
    protocol:
      otlp:
        tls: {insecure: true}
        headers: {Authorization: "Bearer ${env:TRACEGRADE_SERVER_TOKEN}"}
        sending_queue: {enabled: false}  # so that data leaves the disk only once a replica has it

service:
  extensions: [file_storage]
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter], exporters: [load_balancing]}
    logs: {receivers: [otlp], processors: [memory_limiter], exporters: [load_balancing]}
