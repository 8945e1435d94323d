from tracegrade.views.overview import TraceLinks as TraceLinks
