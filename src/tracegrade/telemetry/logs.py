"""OpenTelemetry's logs API and SDK, whose packages were named `_logs` before 1.46. The old names now warn."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING or find_spec("opentelemetry.sdk.logs"):
    from opentelemetry import logs as api
    from opentelemetry.sdk import logs as sdk
    from opentelemetry.sdk.logs import export

    EXPORTER_MODULE = "log_exporter"
else:
    from opentelemetry import _logs as api
    from opentelemetry.sdk import _logs as sdk
    from opentelemetry.sdk._logs import export

    EXPORTER_MODULE = "_log_exporter"

__all__ = ["EXPORTER_MODULE", "api", "export", "sdk"]
