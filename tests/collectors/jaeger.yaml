# Jaeger 2 in memory, on loopback only. The test adds the OTLP receiver's addresses.
extensions:
  jaeger_storage: {backends: {main: {memory: {max_traces: 10000}}}}
  jaeger_query:
    storage: {traces: main}
    enable_tracing: false  # or it sends spans of its own to port 4317
    http: {endpoint: "127.0.0.1:${env:QUERY_HTTP_PORT}"}
    grpc: {endpoint: "127.0.0.1:${env:QUERY_GRPC_PORT}"}

exporters:
  jaeger_storage_exporter: {trace_storage: main}

service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces: {receivers: [otlp], exporters: [jaeger_storage_exporter]}
