"""Whether the value that a tool returned says that the call failed."""

import re
from typing import Any

from tracegrade.dialects.values import is_false, is_true

_ERROR_TEXT = re.compile(
    r"\W{0,3}(?:(?i:(?:tool |mcp |fatal |internal |unexpected )?error(?: ?\(?-?\d+\)?)?|exception)\]?:"
    r"(?!\s*(?i:none|null|no|0)\b\W*$)"
    r"|(?<=\[)(?i:error)\]|(?:\w+\.)*[A-Z]\w*(?:Error|Exception)(?::|\(['\"])|Traceback \(most recent call last\)"
    r"|Error (?:executing|calling|invoking|running|when executing|while \w+ing|in tool)\b"
    r"|Error [a-z]+ing [^.:\n]{1,60}:|An error occurred while (?:running|executing|parsing)\b|tool_use_error>"
    r"|Tool (?:execution |call |\S+ )?failed\b)"
)
_NO_ERROR = {"none", "null", "false", "no", "ok", "n/a", "0", "no error", "success"}
_TELLING = {
    *("ok", "success", "succeeded", "status", "status_code", "statusCode", "is_error", "isError"),
    *("error", "errors", "error_message", "errorMessage"),
}
_EXPLANATION = {"status", "status_code", "statusCode", "code", "message", "msg", "reason", "detail", "details"}


def reports_failure(value: Any) -> bool:
    """A text that only mentions an error, an empty result and a record of something else that failed do not."""
    if type(value) is str:
        return _ERROR_TEXT.match(value) is not None
    if type(value) is not dict or _TELLING.isdisjoint(value):
        return False
    for key in ("ok", "success", "succeeded"):
        if key in value and (is_true(value[key]) or is_false(value[key])):
            return is_false(value[key])
    status = value.get("status", value.get("status_code", value.get("statusCode")))
    word = status.lower() if type(status) is str else None
    if word in ("ok", "success"):
        return False
    if word == "error" or is_true(value.get("is_error", value.get("isError"))):
        return True
    is_bad = word in ("failed", "failure", "fail") or (type(status) is int and 400 <= status < 600)
    # With an id or a figure beside it, the status is that of the thing which was looked up.
    if is_bad and all(key in _EXPLANATION or (type(said) is str and " " in said) for key, said in value.items()):
        return True
    if (
        value.get("errors")
        and type(value["errors"]) is list
        and not any(value[key] for key in value if key != "errors")
    ):
        return True
    error = value.get("error") or value.get("error_message") or value.get("errorMessage")
    return error is True or type(error) is dict or (type(error) is str and error.lower() not in _NO_ERROR)
