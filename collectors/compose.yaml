# Agents send to port 4317 or 4318, and CI runs with --emit-otlp to 4319. Grafana is on 3000 and Jaeger on 16686.
name: tracegrade

services:
  tracegrade:
    build: {context: .., dockerfile: collectors/Dockerfile}
    command: [--config, /etc/tracegrade/tracegrade.yaml, --emit-otlp]
    environment:
      TRACEGRADE_SERVER_TOKEN: ${TRACEGRADE_SERVER_TOKEN:?set it to a random string}
      OTEL_EXPORTER_OTLP_ENDPOINT: http://evaluations:4318
    volumes:
      - ./tracegrade.yaml:/etc/tracegrade/tracegrade.yaml:ro
      - store:/data
    stop_grace_period: 30s
    restart: unless-stopped

  # Docker makes a volume as root, and the Collector runs as another user.
  volume-owner:
    image: busybox:1.37
    command: [sh, -c, "chown 10001 /queue /events && chmod 700 /queue /events"]
    volumes: [queue:/queue, events:/events]

  collector:
    image: &collector-image otel/opentelemetry-collector-contrib:0.165.0
    depends_on: &after-volume-owner
      volume-owner: {condition: service_completed_successfully}
    environment:
      COLLECTOR_HOST: 0.0.0.0
      QUEUE_DIR: /queue
      TRACEGRADE_ENDPOINT: http://tracegrade:4318
      TRACEGRADE_SERVER_TOKEN: ${TRACEGRADE_SERVER_TOKEN}
      TRACING_BACKEND: jaeger:4317
    volumes:
      - ./to-server.yaml:/etc/otelcol-contrib/config.yaml:ro
      - queue:/queue
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    restart: unless-stopped

  evaluations:
    image: *collector-image
    depends_on: *after-volume-owner
    environment:
      COLLECTOR_HOST: 0.0.0.0
      EVENTS_DIR: /events
      TRACING_BACKEND: jaeger:4317
    volumes:
      - ./evaluations.yaml:/etc/otelcol-contrib/config.yaml:ro
      - events:/events
    ports: ["127.0.0.1:4319:4318"]
    restart: unless-stopped

  jaeger:
    image: jaegertracing/jaeger:2.20.0
    ports: ["127.0.0.1:16686:16686"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    secrets: [tracegrade_token]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password for the user admin}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

secrets:
  tracegrade_token: {environment: TRACEGRADE_SERVER_TOKEN}

volumes: {store: {}, queue: {}, events: {}, prometheus: {}}
