# Build from the project's root: docker build -f collectors/Dockerfile -t tracegrade .
FROM python:3.13-slim

COPY pyproject.toml README.md LICENSE /build/
COPY src /build/src
RUN pip install --no-cache-dir "/build[server]" \
    && rm -r /build \
    && useradd --uid 10001 --create-home tracegrade \
    && install -d -o tracegrade -m 700 /data

USER 10001
WORKDIR /home/tracegrade
VOLUME /data
EXPOSE 4317 4318 9464
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9464/health')"]

# These addresses are beyond loopback, so the server starts only with TRACEGRADE_SERVER_TOKEN set.
ENTRYPOINT ["tracegrade", "serve", "--data", "/data", "--http", "0.0.0.0:4318", "--grpc", "0.0.0.0:4317", "--metrics", "0.0.0.0:9464"]
