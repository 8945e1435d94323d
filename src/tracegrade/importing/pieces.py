"""The name under which the server's store still imports this."""

from tracegrade.importing.fragments import MAX_PAUSE_NS

__all__ = ["MAX_PAUSE_NS"]
