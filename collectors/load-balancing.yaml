# Two `tracegrade serve` replicas, each with its own --data folder and its own queue on disk. The last hex digit of the
# trace id chooses one, for spans and log records alike. For more replicas, share the 16 digits out among more copies.
#
# The load_balancing exporter would not do: it hashes a span's trace id as bytes and a log record's as text, which
# sends messages to another replica than their spans.
extensions:
  file_storage:
    directory: ${env:QUEUE_DIR:-./queue}
    create_directory: true
    fsync: true  # or a power cut loses what was acknowledged

receivers:
  otlp:
    protocols:
      # 64 MiB, as the server takes. At the defaults of 4 and 20 MiB, a burst of long prompts is refused for good.
      grpc: {endpoint: "${env:COLLECTOR_HOST:-127.0.0.1}:4317", max_recv_msg_size_mib: 64}
      http: {endpoint: "${env:COLLECTOR_HOST:-127.0.0.1}:4318", max_request_body_size: 67108864}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 512, spike_limit_mib: 128}
  # A filter drops what matches. Changing the digits splits the traces that are under way between two replicas.
  filter/1:
    trace_conditions: ['not IsMatch(span.trace_id.string, "[0-7]$$")']
    log_conditions: ['not IsMatch(log.trace_id.string, "[0-7]$$")']
  filter/2:
    trace_conditions: ['not IsMatch(span.trace_id.string, "[89a-f]$$")']
    log_conditions: ['not IsMatch(log.trace_id.string, "[89a-f]$$")']

exporters:
  otlp_http/1: &replica
    endpoint: ${env:TRACEGRADE_ENDPOINT_1:-http://tracegrade-1:4318}
    headers: {Authorization: "Bearer ${env:TRACEGRADE_SERVER_TOKEN:-none}"}
    sending_queue: {storage: file_storage, queue_size: 100000}
    # Never give up, and retry soon, so that the parts of a run arrive together after an outage.
    retry_on_failure: {max_elapsed_time: 0s, initial_interval: 1s, max_interval: 2s}
  otlp_http/2:
    <<: *replica
    endpoint: ${env:TRACEGRADE_ENDPOINT_2:-http://tracegrade-2:4318}

service:
  extensions: [file_storage]
  pipelines:
    traces/1: {receivers: [otlp], processors: [memory_limiter, filter/1], exporters: [otlp_http/1]}
    logs/1: {receivers: [otlp], processors: [memory_limiter, filter/1], exporters: [otlp_http/1]}
    traces/2: {receivers: [otlp], processors: [memory_limiter, filter/2], exporters: [otlp_http/2]}
    logs/2: {receivers: [otlp], processors: [memory_limiter, filter/2], exporters: [otlp_http/2]}
