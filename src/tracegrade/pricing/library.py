"""The installed LiteLLM: its files, which are cheap to read, and the one place that imports it, which is not."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

# Without these, LiteLLM loads a .env file and downloads newer copies of its tables.
_OFFLINE = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
_lock = threading.Lock()
_imported_here = False


def litellm_folder() -> Path:
    spec = find_spec("litellm")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("Prices come from LiteLLM, which is not installed. Run pip install litellm.")
    return Path(spec.origin).parent


@cache
def litellm_version() -> str:
    # The folder's name saves importing importlib.metadata, which takes longer than loading the catalog.
    installed = list(litellm_folder().parent.glob("litellm-*.dist-info"))
    if len(installed) == 1:
        return installed[0].stem.removeprefix("litellm-")
    from importlib.metadata import version

    return version("litellm")


def import_litellm() -> ModuleType:
    """LiteLLM, imported without side effects. One that the application has imported is left as it is."""
    global _imported_here
    with _lock:
        if "litellm" not in sys.modules:
            _imported_here = True
            with _offline_environment():
                return import_module("litellm")
        return import_module("litellm")


@cache
def import_litellm_for_requests() -> ModuleType:
    """As above, and unless it is the application's, it prints no banners and contacts only the model's provider."""
    litellm: Any = import_litellm()
    if _imported_here:
        litellm.suppress_debug_info = True
        litellm.disable_hf_tokenizer_download = True
        with _lock, _offline_environment():  # else the first request to Anthropic downloads this table
            import_module("litellm.anthropic_beta_headers_manager").reload_beta_headers_config()
    return import_module("litellm")


@contextmanager
def _offline_environment() -> Iterator[None]:
    before = {name: os.environ.get(name) for name in _OFFLINE}
    os.environ.update(_OFFLINE)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
