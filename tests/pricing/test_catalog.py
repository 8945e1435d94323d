import pytest

from tracegrade.pricing.catalog import find_rates

SONNET = "claude-sonnet-4-5-20250929"


@pytest.mark.parametrize(
    ("provider", "model", "requested", "listed_as"),
    [
        ("openai.chat", "GPT-4o", None, "gpt-4o"),
        (None, "openai/gpt-4o", None, "gpt-4o"),
        (None, "openai:gpt-4o", None, "gpt-4o"),
        (None, "litellm/openai/responses/gpt-4o", None, "gpt-4o"),
        (None, "bedrock/converse/us.anthropic.claude-sonnet-4-6", None, "us.anthropic.claude-sonnet-4-6"),
        ("openai", "gpt-4o-2099-01-01", None, "gpt-4o"),
        ("openai", None, "gpt-4o", "gpt-4o"),
        ("openai", "gpt-4o-mini", "gpt-4o", "gpt-4o-mini"),
        ("langchain", "gpt-4o-mini-2024-07-18", "gpt-4o-mini", "gpt-4o-mini-2024-07-18"),
        ("anthropic.messages", SONNET, None, SONNET),
        ("openai", SONNET, None, SONNET),
        ("openai", "anthropic/claude-sonnet-4.5", None, "claude-sonnet-4-5"),
        ("openai", "deepseek-chat", None, "deepseek-chat"),
        ("azure.ai.openai", "gpt-4o", "prod-gpt-4o", "azure/gpt-4o"),
        ("az.ai.openai", "gpt-4o", "gpt-4o-mini", "azure/gpt-4o"),
        ("google.generative-ai", "models/gemini-2.5-flash", None, "gemini/gemini-2.5-flash"),
        ("gcp.vertex.agent", "gemini-2.5-flash", None, "gemini-2.5-flash"),
        ("gcp.vertex_ai", "publishers/google/models/gemini-2.5-pro", None, "gemini-2.5-pro"),
        ("strands-agents", "us.anthropic.claude-sonnet-4-6", None, "us.anthropic.claude-sonnet-4-6"),
        ("aws.bedrock", "claude-sonnet-4-6", "us.anthropic.claude-sonnet-4-6", "us.anthropic.claude-sonnet-4-6"),
        ("litellm", "bedrock/us.anthropic.claude-sonnet-4-6", None, "us.anthropic.claude-sonnet-4-6"),
        ("groq", "openai/gpt-oss-120b", None, "groq/openai/gpt-oss-120b"),
        ("openai", "ft:gpt-4o-mini-2024-07-18:acme::x1", None, "ft:gpt-4o-mini-2024-07-18"),
        ("anthropic", "claude-sonnet-latest", None, "claude-sonnet-latest"),
    ],
)
def test_names_as_traces_spell_them(provider, model, requested, listed_as):
    assert find_rates(provider, model, requested).name == listed_as


@pytest.mark.parametrize(
    ("provider", "model", "requested"),
    [
        (None, None, None),
        ("openai", "gpt-9", None),
        (None, "ollama:gpt-4o", None),
        (None, "mistral:7b", None),
        ("anthropic", "claude-sonnet-9-9", None),
        ("anthropic", "claude-3-5-sonnet-20241022", None),
        ("dashscope", "qwen3-30b-a3b", None),
        (None, "sample_spec", None),
        (None, "fallback_generalizations", None),
        ("ollama", "llama3", None),
        ("ollama", "gpt-4o", None),
        ("vllm", "deepseek-chat", None),
        ("openai", "gpt-4o", "hosted_vllm/gpt-4o"),
        ("openai", "openai/gpt-oss-120b", None),
        ("openai", "acme/gpt-4o", None),
        ("openai", "gpt-4o-acme", None),
        ("openai", "our-llama", "gpt-4o"),
        ("openai", "ft:gpt-5:acme::x1", "gpt-5"),
        ("openai", "gpt-5", "ft:gpt-5:acme::x1"),
        ("azure", "gpt-4o-mini-2024-07-18.ft-0e208cf", "gpt-4o-mini"),
        ("groq", "deepseek-chat", None),
        ("openai", "gpt-image-1", None),
    ],
)
def test_unknown_self_hosted_and_look_alike_models_have_no_rates(provider, model, requested):
    assert find_rates(provider, model, requested) is None
