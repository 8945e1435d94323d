"""Providers and models as traces name them, in the spelling of LiteLLM's catalog."""

import re

_SPELLINGS = {
    "azure": "azure.ai.openai az.ai.openai azure.openai azure_openai azureopenai",
    "azure_ai": "azure.ai.inference az.ai.inference",
    "bedrock": "aws aws_bedrock amazon_bedrock amazon bedrock_converse",
    "cohere": "cohere_chat",
    "fireworks_ai": "fireworks",
    "gemini": "gcp.gemini gcp.gen_ai google google_genai google_gla google_ai",
    "mistral": "mistral_ai mistralai",
    "moonshot": "moonshot_ai moonshotai",
    "together_ai": "together togetherai",
    "vertex_ai": "gcp.vertex_ai gcp.vertex google.vertex google_vertex google_vertexai vertex vertexai vertex_ai_beta",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}
_PROVIDER_OF = {spelling: provider for provider, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_SELF_HOSTED = re.compile(r"ollama|vllm|lm_?studio|llama_?(cpp|file)|^llama$|local|hugging_?face|^tgi$|sglang|triton")
_RESOURCE_PATH = re.compile(r"^(models/|(projects|publishers)/.*/models/|arn:.*:(foundation-model|inference-profile)/)")
_ROUTE = re.compile(r"(?<![^/])(litellm|converse|invoke|responses)/")
_CONTEXT_WINDOW = re.compile(r"\[\d+[km]\]$")  # Claude Code writes claude-opus-4-7[1m]
_DATE = re.compile(r"[-@]20\d\d-?\d\d-?\d\d$")


def provider_name(recorded: str | None) -> str:
    """`aws.bedrock` is `bedrock` and `openai.chat` is `openai`. A name that we do not know passes through."""
    name = (recorded or "").strip().lower().replace("-", "_").replace(" ", "_")
    while name not in _PROVIDER_OF and "." in name:
        name = name.rpartition(".")[0]
    return _PROVIDER_OF.get(name, name)


def is_self_hosted(provider: str) -> bool:
    return _SELF_HOSTED.search(provider) is not None


def bare_model(recorded: str) -> str:
    """The name without what only says how the model was reached."""
    return _CONTEXT_WINDOW.sub("", _RESOURCE_PATH.sub("", _ROUTE.sub("", recorded.strip())))


def model_names(recorded: str) -> list[str]:
    """The names under which this same model may be listed, the most exact first."""
    exact = recorded.strip().lower()
    name = bare_model(exact)
    if name.startswith("ft:"):  # ft:BASE:ORGANISATION:SUFFIX:ID has the rates of ft:BASE
        name = ":".join(name.split(":")[:2])
    elif name.startswith("claude-"):  # gateways write claude-sonnet-4.5
        name = name.replace(".", "-")
    return list(dict.fromkeys([exact, name, _DATE.sub("", name)]))


def qualifies(requested: str, answered: str) -> bool:
    """Whether the request names the answering model more fully, as `us.anthropic.claude-x-v1:0` does `claude-x`."""
    pattern = rf"[/.:]{re.escape(model_names(answered)[-1])}($|[:@]|-v\d|-20\d\d)"
    return re.search(pattern, requested.lower()) is not None
