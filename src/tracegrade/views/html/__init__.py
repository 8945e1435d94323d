"""Pages: the static report, and the frame and page models that it shares with the web app."""

from tracegrade.views.html.report import HTMLView

__all__ = ["HTMLView"]
