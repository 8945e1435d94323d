# Everything goes to `tracegrade serve`, through a queue on disk. The tracing backend gets the spans without content,
# and no log records.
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

  # An allow-list, because frameworks keep content under names as plain as "input", "response" and "events", and add
  # new ones with each release. To keep an attribute of your own, add a line to the first pattern.
  transform/strip:
    error_mode: propagate  # the default forwards a span whose statement failed
    trace_statements:
      # One group for each context. In a shared group, a span's statements would run only if it had events.
      - context: span
        statements:
          # OpenLLMetry names a CrewAI task's span after its description, which is the prompt.
          - 'set(span.name, "crewai.task") where span.attributes["crewai.task.id"] != nil'
          # Others put a message or a statement in a name. An operation's has a few plain words.
          - 'set(span.name, "span") where not IsMatch(span.name, "^[\\w./:{}<>*_-]{1,80}( [\\w./:{}<>*_-]{1,80}){0,3}$$")'
          # A link's attributes cannot be reached one by one.
          - 'set(span.links, nil)'
          - "keep_matching_keys(span.attributes, \"^(\
            gen_ai[.](system|(operation|provider|workflow)[.]name|agent[.](name|id|version)|(conversation|data_source)[.]id)|\
            gen_ai[.]request[.](model|max_tokens|temperature|top_p|top_k|seed|stream)|\
            gen_ai[.]response[.](id|model|finish_reasons?|time_to_first_chunk)|\
            gen_ai[.]tool[.](name|type|call[.]id)|\
            (gen_ai[.](aggregated_)?usage|llm[.]usage)[.][a-z_.]*tokens|\
            llm[.](model_name|provider|system|request[.]type|token_count[.][a-z_.]+)|\
            ai[.](operationId|model[.](id|provider)|response[.](id|model|finishReason)|toolCall[.](id|name))|\
            ai[.](telemetry[.]functionId|usage[.][A-Za-z.]*Tokens)|\
            (openinference|traceloop|langsmith)[.]span[.]kind|traceloop[.](entity|workflow)[.]name|(agent|tool)[.]name|\
            langfuse[.]observation[.](type|level|model[.]name|usage_details)|\
            mlflow[.](spanType|llm[.](model|provider)|chat[.]tokenUsage)|\
            openai[.](request|response)[.]service_tier|mcp[.](method[.]name|protocol[.]version)|\
            http[.](route|method|status_code|request[.]method|response[.]status_code)|\
            (server|network[.]peer)[.](address|port)|url[.]scheme|rpc[.](system|service|method|grpc[.]status_code)|\
            db[.](system([.]name)?|namespace|(operation|collection)[.]name)|messaging[.](system|(operation|destination)[.]name)|\
            error[.]type|session[.]id|tracegrade[.](ignore|case[.]id)\
            )$$\")"
          - 'set(span.status.message, "")'
      # Exceptions and stream chunks quote prompts, arguments and answers.
      - context: spanevent
        statements:
          - 'keep_matching_keys(spanevent.attributes, "^exception[.]type$$")'
          # Logging bridges name an event after its message.
          - 'set(spanevent.name, "event") where not IsMatch(spanevent.name, "^(exception|[a-z_]+([.][a-z_]+)+)$$")'
      - context: scope
        statements:
          - 'keep_keys(scope.attributes, [])'
      - context: resource
        statements:
          - "keep_matching_keys(resource.attributes, \"^(\
            (service|deployment|telemetry|host|os|cloud|faas)[.].+|container[.](id|name|image[.].+)|\
            k8s[.][a-z]+[.](name|uid)|process[.](pid|executable[.]name|runtime[.].+)\
            )$$\")"

exporters:
  otlp_http/tracegrade:
    endpoint: ${env:TRACEGRADE_ENDPOINT:-http://127.0.0.1:4319}
    headers: {Authorization: "Bearer ${env:TRACEGRADE_SERVER_TOKEN:-none}"}
    sending_queue: {storage: file_storage, queue_size: 100000}
    # Never give up, and retry soon, so that the parts of a run arrive together after an outage.
    retry_on_failure: {max_elapsed_time: 0s, initial_interval: 1s, max_interval: 2s}
  otlp_grpc/backend:
    endpoint: ${env:TRACING_BACKEND:-127.0.0.1:14317}
    tls: {insecure: true}
    sending_queue:
      batch: {sizer: bytes, min_size: 100000, max_size: 4000000}  # a backend usually keeps gRPC's limit of 4 MiB

service:
  extensions: [file_storage]
  pipelines:
    # No batch processor here: it would hold acknowledged data in memory, ahead of the queue.
    traces/tracegrade: {receivers: [otlp], processors: [memory_limiter], exporters: [otlp_http/tracegrade]}
    logs/tracegrade: {receivers: [otlp], processors: [memory_limiter], exporters: [otlp_http/tracegrade]}
    traces/backend: {receivers: [otlp], processors: [memory_limiter, transform/strip], exporters: [otlp_grpc/backend]}
