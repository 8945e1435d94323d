import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tracegrade.cli.options import check_companions, config_option, emit_options
from tracegrade.cli.store import FOLDER, judge_sample_option, rules_of

_METRICS_ADDRESS = "127.0.0.1:9464"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_BYTES = {"b": 1} | {
    f"{prefix}{suffix}": base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("b", 1000), ("ib", 1024))
}


def _quantity(units: dict[str, Any], examples: str, text: str) -> float:
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([a-z]*)", text.strip().lower())
    if not (match and match[2] in units and float(match[1])):
        raise click.BadParameter(f"{text!r} is not an amount above zero, such as {examples}.")
    return float(float(match[1]) * units[match[2]])


def duration(text: str) -> float:
    return _quantity(_SECONDS, "30s, 10m or 7d", text)


def size(text: str) -> int:
    return int(_quantity(_BYTES, "500MB or 10GiB", text))


def _option(*names: str, **settings: Any) -> Callable[[Any], Any]:
    return click.option(*names, show_default=True, **settings)


@click.command("serve", short_help="Receive live traces over OTLP, and grade them.")
@config_option
@click.option("--data", required=True, type=FOLDER, help="The store's folder.")
@click.option("--http", metavar="HOST:PORT", help="OTLP/HTTP and feedback, with /metrics and /health.")
@click.option("--grpc", metavar="HOST:PORT", help="OTLP/gRPC.")
@click.option("--metrics", metavar="HOST:PORT", help="Only /metrics and /health.")
@click.option("--ui", metavar="HOST:PORT", help="The web app, which always needs its own token. Default: off.")
@click.option("--allow-unauthenticated", is_flag=True, help="Listen beyond loopback without a token.")
@_option("--quiet-time", "quiet_s", type=duration, default="10s", help="Grade an ended trace after this silence.")
@_option("--deadline", "deadline_s", type=duration, default="10m", help="Grade any trace after this long.")
@_option("--retention", "retention_s", type=duration, default="7d", help="Delete traces this long after they came.")
@_option("--max-size", "max_store_bytes", type=size, default="10GiB", help="The store's limit. Old traces make room.")
@_option("--max-body", "max_body_bytes", type=size, default="64MiB", help="The largest request, once decompressed.")
@_option("--max-backlog", metavar="N", type=click.IntRange(0), default=100_000, help="The most traces due for grading.")
@judge_sample_option
@_option("--workers", metavar="N", type=click.IntRange(1), default=1, help="Processes that grade.")
@emit_options
def command(
    config: Path | None,
    data: Path,
    http: str | None,
    grpc: str | None,
    metrics: str | None,
    ui: str | None,
    **flags: Any,
) -> int:
    """Receive OTLP traces and logs, store them, and grade each run as it finishes.

    By default it listens on 127.0.0.1: 4318 for HTTP, 4317 for gRPC and 9464 for metrics. With --http, it listens
    only where you say. Other hosts need a bearer token in TRACEGRADE_SERVER_TOKEN.
    """
    import logging

    from tracegrade.cli.config import load_config
    from tracegrade.server import Address, ServerSettings, serve
    from tracegrade.server.settings import TOKEN_VARIABLE

    check_companions()
    loaded = load_config(config)
    if not (http or grpc):
        http, grpc, metrics = "127.0.0.1:4318", "127.0.0.1:4317", metrics or _METRICS_ADDRESS
    elif not http:
        metrics = metrics or _METRICS_ADDRESS
    settings = ServerSettings(
        data=data.expanduser(),
        http=Address.parse(http) if http else None,
        grpc=Address.parse(grpc) if grpc else None,
        metrics=Address.parse(metrics) if metrics else None,
        ui=Address.parse(ui) if ui else None,
        trace_url=loaded.trace_url,
        token=os.environ.get(TOKEN_VARIABLE, "").strip() or None,
        **flags,
    )
    log = logging.getLogger("tracegrade.server")
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    serve(settings, rules_of(loaded))
    return 0
