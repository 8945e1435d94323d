"""Episodes in Gymnasium environments, graded by the state that they leave behind."""

# ruff: noqa: E402
from tracegrade.model.errors import import_extra

import_extra("gymnasium", "gymnasium")

from tracegrade.integrations.gymnasium.capture import EpisodeOver, capture_episode
from tracegrade.integrations.gymnasium.episode import Episode, OutcomeCheck, Step

__all__ = ["Episode", "EpisodeOver", "OutcomeCheck", "Step", "capture_episode"]
