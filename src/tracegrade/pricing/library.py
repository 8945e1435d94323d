"""The installed LiteLLM: its files, which are cheap to read, and the one place that imports it, which is not."""

import os
import sys
import threading
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

# Without these, importing LiteLLM loads a .env file and starts to download a newer catalog.
_IMPORT_ENVIRONMENT = {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
_import_lock = threading.Lock()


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
    with _import_lock:
        if "litellm" in sys.modules:
            return import_module("litellm")
        before = {name: os.environ.get(name) for name in _IMPORT_ENVIRONMENT}
        os.environ.update(_IMPORT_ENVIRONMENT)
        try:
            return import_module("litellm")
        finally:
            for name, value in before.items():
                if value is None:
                    del os.environ[name]
                else:
                    os.environ[name] = value
