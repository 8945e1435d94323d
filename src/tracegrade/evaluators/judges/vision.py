"""Showing a case's media to a judge model."""

from collections.abc import Sequence
from typing import Any

from tracegrade.media import UnusableMedia, load, pictures_of
from tracegrade.model.runs import Media
from tracegrade.pricing.library import import_litellm_for_requests

MAX_PICTURES = 20


def can_see(model: str) -> bool:
    """From the catalog alone: LiteLLM's `supports_vision` asks some providers' servers."""
    catalog = import_litellm_for_requests().model_cost
    return bool((catalog.get(model) or catalog.get(model.partition("/")[2]) or {}).get("supports_vision"))


def media_parts(media: Sequence[Media], folder: str | None) -> list[dict[str, Any]]:
    """Message parts that show all of it, each item after a caption of ours. Raises UnusableMedia otherwise."""
    parts: list[dict[str, Any]] = []
    shown = 0
    for item in media:
        info, pictures = pictures_of(load(item, folder))
        if not pictures:
            raise UnusableMedia("it is sound, and judges get only pictures")
        if (shown := shown + len(pictures)) > MAX_PICTURES:
            raise UnusableMedia(f"it comes to more than {MAX_PICTURES} pictures")
        caption = f"[media {item.digest}] {info.media_type}"
        if info.kind == "pdf":
            caption += f", {len(pictures)} page(s)"
        elif info.pictures > 1:
            caption += f", {len(pictures)} evenly spaced frames of {info.pictures}, without sound"
        parts.append({"type": "text", "text": caption})
        parts += [{"type": "image_url", "image_url": {"url": picture}} for picture in pictures]
    return parts
