"""Which runs the user asked for."""

from hashlib import blake2b

from msgspec import Struct


class Selection(Struct, frozen=True):
    """Runs are kept or left out whole: by their start time, and by the service and attributes of any of their spans."""

    since_ns: int | None = None
    until_ns: int | None = None
    service: str | None = None
    attributes: tuple[tuple[str, str], ...] = ()
    sample: float = 1.0
    seed: int = 0
    trace: str = ""
    """The start of the one trace id that is wanted. It only lets a source that can look it up skip the others."""

    def samples(self, trace_id: str) -> bool:
        if self.sample >= 1:
            return True
        draw = blake2b(f"{self.seed}:{trace_id}".encode(), digest_size=8).digest()
        return int.from_bytes(draw, "big") < self.sample * 2**64


def is_only_an_attribute(key: str) -> bool:
    """Any other key may also name what a run is grouped by, such as release, or an entry of its metadata."""
    return "." in key and not key.startswith("metadata.")
