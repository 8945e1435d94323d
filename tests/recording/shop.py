"""The application's side of every recording: its prompt, its tools, and the hooks that a vendor's SDK fills."""

import functools
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

CONTENT = os.environ.get("RECORD_CONTENT") == "on"
MODEL = os.environ.get("RECORD_MODEL")
SMALL_MODELS = {"gpt-4o-mini": "gpt-4.1-nano", "gemini-2.5-flash": "gemini-2.5-flash-lite"}  # for side calls
SMALL_MODEL = SMALL_MODELS.get(MODEL)
SYSTEM = "You are the support assistant of a garden shop."
DOCUMENTS = ["Perennials are guaranteed for twelve months from purchase.", "Guarantee claims need a receipt or photo."]
ORDERS = {"G-5521": {"state": "dispatched", "parcel": "PX-30417"}, "G-8830": {"state": "picking", "parcel": None}}
ACCOUNT = {"acct-points": 73519, "acct-tags": ["early-bird", "allotment"], "acct-remark": "", "acct-coupon": None}
REFUSED_FORMS = {
    "form-refund": {"status": "error", "message": "refund window closed"},
    "form-rebook": {"ok": False, "reason": "no slot free"},
    "form-callback": "Error: switchboard offline",
}
ACCEPTED_FORMS = {
    "form-address": {"error": None, "street": "Dahlia Lane"},
    "form-claims": [],
    "form-notes": "Customer reported an error on the March invoice, since corrected",
}
PHOTO = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
PHOTO_URL = f"data:image/png;base64,{PHOTO}"
SUMMARY = {"type": "object", "properties": {"summary": {"type": "string"}, "days": {"type": "integer"}}}
MCP_SERVER = {
    "command": sys.executable,
    "args": ["-m", "tests.recording.apps.mcp_server"],
    "env": os.environ | {"OTEL_SERVICE_NAME": "shop-tools", "OTEL_BSP_SCHEDULE_DELAY": "50"},
}


def unchanged(value):
    return value


hooks = SimpleNamespace(root=unchanged, tool=unchanged, client=unchanged, callbacks=[], flush=lambda: None)


def log_call(name, arguments, result, failed=False):
    """Tools may run in another process, so their ledger is a file."""
    with Path(os.environ["RECORD_TOOL_LOG"]).open("a") as log:
        print(json.dumps({"name": name, "arguments": arguments, "result": result, "failed": failed}), file=log)


def logged(tool):
    @functools.wraps(tool)
    def run(*args, **kwargs):
        arguments = dict(zip(tool.__code__.co_varnames, args, strict=False)) | kwargs
        try:
            result = tool(**arguments)
        except Exception:
            log_call(tool.__name__, arguments, None, failed=True)
            raise
        log_call(tool.__name__, arguments, result)
        return result

    return run


@logged
def find_order(reference: str) -> dict:
    """Look up an order.

    Args:
        reference: The order's reference.
    """
    return ORDERS[reference]


@logged
def locate_parcel(parcel: str) -> str:
    """Say where a parcel is.

    Args:
        parcel: The parcel's number.
    """
    return "Scanned at hub Utrecht-Noord"


@logged
def count_stock(article: str, wanted: int) -> dict:
    """Count an article's stock.

    Args:
        article: The article's code.
        wanted: How many are wanted.
    """
    return {"enough": wanted <= 6, "shelf": "aisle-nine"}


@logged
def cancel_order(reference: str) -> str:
    """Cancel an order.

    Args:
        reference: The order's reference.
    """
    raise RuntimeError("ledger service unreachable")


@logged
def current_offer() -> str:
    """Name this week's offer."""
    return "Peat-free mix at half price"


@logged
def read_account(field: str) -> Any:
    """Read a field of the customer's account.

    Args:
        field: The field's name.
    """
    return ACCOUNT[field]


def back_office(form: str) -> Any:
    """Send a form to the back office.

    Args:
        form: The form's name.
    """
    result = (REFUSED_FORMS | ACCEPTED_FORMS)[form]
    log_call("back_office", {"form": form}, result, failed=form in REFUSED_FORMS)
    return result


TOOLS = [find_order, locate_parcel, count_stock, current_offer, read_account, cancel_order]


def schema(tool):
    kinds = {str: "string", int: "integer"}
    properties = {name: {"type": kinds[kind]} for name, kind in tool.__annotations__.items() if name != "return"}
    return {"type": "object", "properties": properties, "required": list(properties)}


def execute(name, arguments):
    """For hand-made loops: the text to send to the model, and whether the tool raised."""
    try:
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
        result = hooks.tool(next(tool for tool in TOOLS if tool.__name__ == name))(**arguments)
    except (RuntimeError, json.JSONDecodeError) as error:
        return f"Error: {error}", True
    return result if isinstance(result, str) else json.dumps(result), False


def with_retry(complete, *arguments):
    """The application's own second try after a server error."""
    try:
        return complete(*arguments)
    except Exception as error:
        if getattr(error, "status_code", None) != 500:
            raise
        return complete(*arguments)
