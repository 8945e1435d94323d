"""The HTML report: one file that makes no request."""

from tracegrade.views.html.page import HTMLView

__all__ = ["HTMLView"]
