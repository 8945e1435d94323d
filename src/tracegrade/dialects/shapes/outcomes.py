"""Whether the value that a tool returned says that the call failed."""

import re
from functools import lru_cache
from typing import Any

from tracegrade.dialects.values import is_false, is_true

_ERROR_TEXT = re.compile(
    r"\W{0,3}(?:(?i:(?:\w+ )?error(?: ?\(?-?\d+\)?)?|exception|failed|failure"
    r"|fehler|erreur|erro|errore|ошибка|错误|エラー)"
    r"\]?(?: ?[:\uff1a]| [-\u2013\u2014] )(?!\s*(?i:none|null|no|0)\b\W*$)(?<!(?i:standard error:))(?<!(?i:no error:))"
    r"|(?<=\[)(?i:error)\]|(?<=<)(?:tool_use_)?error>"
    r"|(?:\w+\.)*[A-Z]\w*(?:Error|Exception)(?::|\(['\"])|Traceback \(most recent call last\)"
    r"|Error (?:executing|calling|invoking|running|occurred|when executing|while \w+ing|in tool)\b"
    r"|(?:Error [a-z]+ing|Failed to|Unable to|Could not) [^.:\n]{1,60}:"
    r"|An (?:\w+ )?(?:error|exception) (?:has )?occurred\b"
    r"|(?:Tool (?:execution |call |\S+ )?|Request |API (?:call|request) )failed\b)"
)
_NO_ERROR = {"none", "null", "false", "no", "ok", "n/a", "0", "no error", "success"}
_FLAGS = ("ok", "success", "succeeded", "successful", "issuccess")
_STATUSES = ("status", "statuscode", "httpstatus", "result", "outcome", "type", "code")
_ERRORS = ("error", "errormessage", "errormsg", "err", "exception")
_TELLING = {*_FLAGS, *_STATUSES, *_ERRORS, "iserror", "errors", "exitcode", "returncode"}
_EXPLANATION = {*_STATUSES, "message", "msg", "reason", "detail", "details", "body", "errorcode", "retryable"}


def reports_failure(value: Any) -> bool:
    """A text that only mentions an error, an empty result and a record of something else that failed do not."""
    if type(value) is str:
        return _ERROR_TEXT.match(value) is not None
    if type(value) is list:
        if len(value) == 2 and type(value[0]) is str and type(value[1]) is not str:  # the content, and an artifact
            return reports_failure(value[0])
        only = value[0] if len(value) == 1 else None  # from a tool that must return a list; a row has other fields too
        return type(only) is dict and only.keys() == {"error"} and reports_failure(only)
    if type(value) is not dict or _TELLING.isdisjoint(map(_bare_key, value)):
        return False
    return _fields_report_failure({_bare_key(key): said for key, said in value.items()})


@lru_cache(maxsize=4096)
def _bare_key(key: Any) -> str:
    return str(key).lower().replace("_", "")


def _fields_report_failure(fields: dict[str, Any]) -> bool:
    for key in _FLAGS:
        if key in fields and (is_true(fields[key]) or is_false(fields[key])):
            return is_false(fields[key])
    if len(fields) == 1 and type(fields.get("result")) is dict:
        return reports_failure(fields["result"])
    status = str(fields.get("status")).lower()
    if status in ("ok", "success"):
        return False
    if status == "error" or is_true(fields.get("iserror")) or _is_only_a_bad_status(fields):
        return True
    if fields.get("exitcode", fields.get("returncode")) not in (None, 0, "0"):  # grep and diff exit 1 and work
        return bool(fields.get("stderr")) and not fields.get("stdout")
    errors = fields.get("errors")
    if errors and type(errors) is list and not any(said for key, said in fields.items() if key != "errors"):
        return True
    error = next(filter(None, map(fields.get, _ERRORS)), None)
    return error is True or type(error) is dict or (type(error) is str and error.lower() not in _NO_ERROR)


def _is_only_a_bad_status(fields: dict[str, Any]) -> bool:
    """With an id or a figure beside it, the status is that of the thing which was looked up."""
    return any(_is_bad(key, fields[key]) for key in _STATUSES if key in fields) and all(
        key in _EXPLANATION or (type(said) is str and " " in said) for key, said in fields.items()
    )


def _is_bad(key: str, status: Any) -> bool:
    if type(status) is int:
        return "status" in key and 400 <= status < 600
    # An inspection's result may be "failed" when the call that fetched it worked.
    return type(status) is str and status.lower() in (
        ("error", "failed", "failure", "fail") if key == "status" else ("error",)
    )
