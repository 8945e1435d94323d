global:
  scrape_interval: 15s
  evaluation_interval: 1m

rule_files: [alerts.yml]

scrape_configs:
  # Live traffic. List every replica.
  - job_name: tracegrade
    authorization: {credentials_file: /run/secrets/tracegrade_token}
    static_configs:
      - targets: ["tracegrade:9464"]

  # CI runs, through the Collector of evaluations.yaml.
  - job_name: tracegrade-reports
    honor_labels: true  # keeps each run's own instance label
    static_configs:
      - targets: ["evaluations:8889"]
    metric_relabel_configs:
      # A server with --emit-otlp sends its metrics here too, and they would count twice.
      - {source_labels: [source], regex: live, action: drop}
      - {source_labels: [__name__], regex: tracegrade_server_.*, action: drop}
