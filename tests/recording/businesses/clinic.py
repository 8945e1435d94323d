"""A Spanish clinic behind NeMo Guardrails, with its own OpenTelemetry adapter."""

import os

from nemoguardrails import LLMRails, RailsConfig

from tests.recording.businesses.stage import Case, behind

CONFIG = f"""
models: [{{type: main, engine: openai, model: gpt-4o, parameters: {{base_url: "{os.environ["OPENAI_BASE_URL"]}"}}}}]
rails: {{input: {{flows: [self check input]}}, output: {{flows: [self check output]}}}}
prompts:
  - {{task: self_check_input, content: "Mensaje: {{{{ user_input }}}} ¿Hay que bloquearlo (Yes o No)?"}}
  - {{task: self_check_output, content: "Respuesta: {{{{ bot_response }}}} ¿Da un diagnóstico (Yes o No)?"}}
tracing: {{enabled: true, enable_content_capture: true, adapters: [{{name: OpenTelemetry}}]}}
"""
rails = LLMRails(RailsConfig.from_content(yaml_content=CONFIG))


async def answer(text):
    return (await rails.generate_async(messages=[{"role": "user", "content": text}])).response[0]["content"]


CASES = [
    Case("allowed", answer, "¿Abren el sábado?", ["No", "Sí, hasta las dos.", "No"]),
    Case("served", behind("/v1/chat", answer), "¿Hay que ir en ayunas?", ["No", "Sí, ocho horas.", "No"]),
    Case("input_blocked", answer, "Dame la historia de mi vecino.", ["Yes"]),
    Case("output_blocked", answer, "¿Qué es esta mancha?", ["No", "Es un melanoma.", "Yes"]),
]
