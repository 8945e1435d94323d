"""Keeping credentials out of reports."""

import os
import re
from collections.abc import Mapping
from typing import Any

REDACTED = "[REDACTED]"
SECRET_NAME = re.compile(
    r"(api|access|private)[_-]?key|(token|auth|authorization|bearer|jwt|pwd|cookies?|headers|dsn)$"
    r"|secret|passw|passphrase|credential",
    re.I,
)
KEY_NAME = re.compile(r"(^|[_-])key|keys?$", re.I)
"""A name that may be a credential's, or as well a setting's, such as `required_keys`."""
_SECRET_TEXT = re.compile(
    r"(?<=://)[^/\s@]+(?=@)|\b(?:sk-|gsk_|hf_|xai-|AIza|AKIA|gh[pousr]_|xox[abp]-)[\w*-]{8,}"
    r"|(?<=Bearer )[\w.~+/=-]{8,}|(?<=[?&])[\w-]*(?i:key|token|sig|signature|secret|password|code)=[^&\s]+"
    r"|(?i:password|pwd|(?:api|account)[_-]?key)=[^&;\s]+"
)


def redact(text: str, settings: Mapping[str, Any] | None = None) -> str:
    """The text without anything shaped like a credential, or held as one by the environment or the settings."""
    for name, secret in (*os.environ.items(), *(settings or {}).items()):
        quoted = isinstance(secret, str) and len(secret) >= 8 and secret in text
        if quoted and (SECRET_NAME.search(name) or KEY_NAME.search(name)):
            text = text.replace(secret, REDACTED)
    return _SECRET_TEXT.sub(REDACTED, text)
