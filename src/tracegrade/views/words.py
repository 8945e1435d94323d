from tracegrade.model.words import *  # noqa: F403
