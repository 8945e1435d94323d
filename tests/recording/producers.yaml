# Every worker gets these: dummy keys, and each library's own telemetry and look-ups turned off.
variables:
  OTEL_SERVICE_NAME: garden-shop
  OTEL_EXPORTER_OTLP_PROTOCOL: http/protobuf
  GEMINI_API_KEY: test-key
  AWS_ACCESS_KEY_ID: test
  AWS_SECRET_ACCESS_KEY: test
  AWS_EC2_METADATA_DISABLED: "true"
  DO_NOT_TRACK: "1"
  AGNO_TELEMETRY: "false"
  ANONYMIZED_TELEMETRY: "false"
  AZURE_TELEMETRY_DISABLED: "true"
  CREWAI_DISABLE_TELEMETRY: "true"
  CREWAI_DISABLE_VERSION_CHECK: "true"
  CREWAI_TRACING_ENABLED: "false"
  HAYSTACK_TELEMETRY_ENABLED: "false"
  HF_HUB_DISABLE_TELEMETRY: "1"
  HF_HUB_OFFLINE: "1"
  LITELLM_LOCAL_MODEL_COST_MAP: "true"
  MASTRA_TELEMETRY_DISABLED: "1"
  MLFLOW_DISABLE_TELEMETRY: "true"
  TRACELOOP_TELEMETRY: "false"

environments:
  adk: ["google-adk>=2", google-genai, "strands-agents[openai]>=1.72"]
  crew: [crewai, openai, openinference-instrumentation-crewai, openinference-instrumentation-openai]
  lang: [langchain, langgraph, langchain-openai, anthropic, openai, langfuse, langsmith, mlflow-tracing, sqlparse,
         openinference-instrumentation-langchain, opentelemetry-instrumentation-langchain]
  lit: ["openlit>=1.45", langchain, langgraph, langchain-openai]
  llama: [llama-index-core, llama-index-llms-openai, openinference-instrumentation-llama-index]
  maf: [agent-framework-core, agent-framework-openai]
  misc: [smolagents, openai, agno, dspy, haystack-ai, opentelemetry-haystack, litellm, openinference-instrumentation-openai,
         openinference-instrumentation-smolagents,
         openinference-instrumentation-agno, openinference-instrumentation-dspy, openinference-instrumentation-haystack]
  ms: [autogen-agentchat, "autogen-ext[openai]", openinference-instrumentation-autogen-agentchat]
  otel: [mcp, openai, langchain, langgraph, langchain-openai, "google-genai<3", opentelemetry-instrumentation-genai-openai,
         opentelemetry-instrumentation-genai-langchain, opentelemetry-instrumentation-google-genai]
  sdk: [openai, anthropic, boto3, google-genai, openai-agents, logfire, pydantic-ai-slim, mcp,
        openinference-instrumentation-openai, openinference-instrumentation-google-genai,
        openinference-instrumentation-bedrock, opentelemetry-instrumentation-botocore,
        opentelemetry-instrumentation-openai-agents, opentelemetry-instrumentation-openai]
  sk: [semantic-kernel, opentelemetry-instrumentation-logging]
  node: [ai, "@ai-sdk/openai", "@ai-sdk/otel", zod, "@opentelemetry/api",
         "@opentelemetry/sdk-trace-node", "@opentelemetry/resources",
         "@opentelemetry/exporter-trace-otlp-proto", "@mastra/core", "@mastra/observability", "@mastra/otel-exporter",
         langchain, "@langchain/core", "@langchain/openai", "@arizeai/openinference-instrumentation-langchain"]

shared:
  - &openinference
    content_on: {}
    content_off: {OPENINFERENCE_HIDE_INPUTS: "true", OPENINFERENCE_HIDE_OUTPUTS: "true"}
  - &official
    content_on: {OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: SPAN_ONLY}
    content_off: {}
  - &in_code
    content_on: {}
    content_off: {}
  - &langfuse
    LANGFUSE_BASE_URL: "{collector}"
    LANGFUSE_PUBLIC_KEY: pk-test
    LANGFUSE_SECRET_KEY: sk-test
  - &langsmith
    LANGSMITH_TRACING: "true"
    LANGSMITH_TRACING_MODE: otel
    LANGSMITH_ENDPOINT: "{collector}"
    LANGSMITH_API_KEY: test-key
  - &mlflow
    OTEL_EXPORTER_OTLP_ENDPOINT: ""  # or it exports metrics too, which fails without a tracking server
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: "{collector}/v1/traces"

producers:
  openinference-llama-index:
    <<: *openinference
    environment: llama
    app: llama_index
    setup: [otel, "openinference.instrumentation.llama_index:LlamaIndexInstrumentor"]
    also: [retrieval]
  openinference-crewai:
    <<: *openinference
    environment: crew
    app: crewai
    labels:
      - {runs: .*/off, note: "The task's description stays in crew_tasks although inputs are hidden."}
    setup: [otel, "openinference.instrumentation.crewai:CrewAIInstrumentor", "openinference.instrumentation.openai:OpenAIInstrumentor"]
    skip: [conversation_turn1, conversation_turn2]
  openinference-smolagents:
    <<: *openinference
    environment: misc
    app: smolagents
    style: smolagents
    setup: [otel, "openinference.instrumentation.smolagents:SmolagentsInstrumentor"]
    labels:
      - {runs: "(?!model_error).*", note: "The model answers by calling the framework's tool final_answer, which counts as a call."}
      - {runs: model_error/.*, note: "The agent's span is never ended, so the steps have no parent."}
  openinference-dspy:
    <<: *openinference
    environment: misc
    app: dspy
    style: dspy
    setup: [otel, "openinference.instrumentation.dspy:DSPyInstrumentor"]
    skip: [streamed, conversation_turn1, conversation_turn2]
    labels:
      - {runs: "(?!model_error).*", note: "ReAct ends by calling the framework's tool submit, which counts as a call."}
  openinference-agno:
    <<: *openinference
    environment: misc
    app: agno
    setup: [otel, "openinference.instrumentation.agno:AgnoInstrumentor"]
  openinference-haystack:
    <<: *openinference
    environment: misc
    app: haystack
    setup: [otel, "openinference.instrumentation.haystack:HaystackInstrumentor",
            "openinference.instrumentation.openai:OpenAIInstrumentor"]
    also: [retrieval]
  openinference-google-genai:
    <<: *openinference
    environment: sdk
    app: gemini
    model: gemini-2.5-flash
    setup: [otel, parent_span, "openinference.instrumentation.google_genai:GoogleGenAIInstrumentor"]
  openinference-bedrock:
    <<: *openinference
    environment: sdk
    app: bedrock_loop
    model: anthropic.claude-haiku-4-5-20251001-v1:0
    setup: [otel, parent_span, "openinference.instrumentation.bedrock:BedrockInstrumentor"]
  openinference-autogen:
    <<: *openinference
    environment: ms
    app: autogen
    setup: [otel, "openinference.instrumentation.autogen_agentchat:AutogenAgentChatInstrumentor"]
  autogen:
    environment: ms
    app: autogen
    setup: [otel]
    content_off: {}
    labels:
      - {unrecorded: [llm_calls], note: "AutoGen itself records no model call and no content, whatever the settings."}
  agent-framework:
    environment: maf
    app: agent_framework
    setup: [otel]
    also: [sub_agent]
    content_on: {ENABLE_SENSITIVE_DATA: "true"}
    content_off: {}
  semantic-kernel:
    environment: sk
    app: semantic_kernel
    style: semantic_kernel
    setup: [otel]
    content_on: {SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE: "true"}
    content_off: {SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS: "true"}
  logfire-openai:
    environment: sdk
    app: openai_loop
    setup: [logfire, logfire_openai, parent_span]
    content_on: {}
  logfire-anthropic:
    environment: sdk
    app: anthropic_loop
    model: claude-haiku-4-5
    setup: [logfire, logfire_anthropic, parent_span]
    content_on: {}
  logfire-openai-agents:
    environment: sdk
    app: openai_agents
    setup: [logfire, logfire_openai_agents]
    also: [sub_agent, handoff]
    labels:
      - {runs: handoff/on, note: "The model calls transfer_to_warehouse, which has a handoff span and is not counted as a tool."}
    content_on: {}
    content_off: {OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA: "false"}
  otel-google-genai:
    <<: *official
    environment: otel
    app: gemini
    model: gemini-2.5-flash
    setup: [otel, parent_span, "opentelemetry.instrumentation.google_genai:GoogleGenAiSdkInstrumentor"]
  otel-bedrock:
    environment: sdk
    app: bedrock_loop
    model: anthropic.claude-haiku-4-5-20251001-v1:0
    setup: [otel, parent_span, "opentelemetry.instrumentation.botocore:BotocoreInstrumentor"]
    content_on: {OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "true"}
    content_off: {}
  openllmetry-openai-agents:
    environment: sdk
    app: openai_agents
    setup: [otel, no_openai_upload, "opentelemetry.instrumentation.openai_agents:OpenAIAgentsInstrumentor"]
    also: [sub_agent, handoff]
    labels:
      - {runs: handoff/on, note: "The model calls transfer_to_warehouse, which has a handoff span and is not counted as a tool."}
    content_on: {}
    content_off: {TRACELOOP_TRACE_CONTENT: "false"}
  langfuse-langgraph:
    <<: *in_code
    environment: lang
    app: langgraph
    setup: [langfuse_langchain]
    also: [sub_agent, retrieval]
    variables: *langfuse
  mlflow-langgraph:
    <<: *in_code
    environment: lang
    app: langgraph
    setup: [mlflow, mlflow_langchain]
    also: [sub_agent, retrieval]
    variables: *mlflow
  mlflow-anthropic:
    <<: *in_code
    environment: lang
    app: anthropic_loop
    model: claude-haiku-4-5
    setup: [mlflow, mlflow_anthropic]
    labels:
      - {runs: streamed/.*, unrecorded: [llm_calls], note: "messages.stream() leaves no model span."}
    variables: *mlflow
  langsmith-openai:
    environment: lang
    app: openai_loop
    setup: [otel, langsmith, langsmith_openai]
    variables: *langsmith
    content_on: {}
    content_off: {LANGSMITH_HIDE_INPUTS: "true", LANGSMITH_HIDE_OUTPUTS: "true"}
  openlit-langgraph:
    <<: *in_code
    environment: lit
    app: langgraph
    setup: [openlit]
    labels:
      - {runs: .*/off, note: "The spans of graph nodes keep their messages although capture is off."}
      - {runs: retrieval/on, note: "The retriever's span is a trace of its own, which is no run."}
    also: [sub_agent, retrieval]
  haystack:
    environment: misc
    app: haystack
    setup: [otel, haystack]
    labels:
      - {runs: .*/off, note: "haystack.pipeline.input_data is recorded although content tracing is off."}
    also: [retrieval]
    content_on: {HAYSTACK_CONTENT_TRACING_ENABLED: "true"}
    content_off: {}
  mcp-stdio:
    <<: *official
    environment: otel
    app: mcp_client
    setup: [otel, parent_span, "opentelemetry.instrumentation.genai.openai:OpenAIInstrumentor"]
  mastra:
    <<: *in_code
    environment: node
    app: mastra
    labels:
      - {runs: tool_error/off, unrecorded: [input], note: "The question is only inside an error log's dump of objects."}
    skip: [conversation_turn1, conversation_turn2]
  openinference-langchain-js:
    <<: *openinference
    environment: node
    app: langchain
    skip: [streamed, conversation_turn1, conversation_turn2]
  otel-openai-no-parent:
    environment: otel
    app: openai_loop
    setup: [otel, "opentelemetry.instrumentation.genai.openai:OpenAIInstrumentor"]
    content_on: {OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: SPAN_ONLY}
    labels: &no_parent
      - {note: "Each model call is a trace of its own; trace_id is the first call's."}
  openinference-openai-no-parent:
    environment: sdk
    app: openai_loop
    setup: [otel, "openinference.instrumentation.openai:OpenAIInstrumentor"]
    content_on: {}
    labels: *no_parent

  # The families of tests/fixtures/corpus, which has them with content only.
  otel-openai-off:
    environment: otel
    app: openai_loop
    setup: [otel, parent_span, "opentelemetry.instrumentation.genai.openai:OpenAIInstrumentor"]
    content_off: {}
  otel-langchain-off:
    environment: otel
    app: langgraph
    setup: [otel, "opentelemetry.instrumentation.genai.langchain:LangChainInstrumentor"]
    content_off: {}
  openinference-openai-off:
    environment: sdk
    app: openai_loop
    setup: [otel, parent_span, "openinference.instrumentation.openai:OpenAIInstrumentor"]
    content_off: {OPENINFERENCE_HIDE_INPUTS: "true", OPENINFERENCE_HIDE_OUTPUTS: "true"}
  openinference-langgraph-off:
    environment: lang
    app: langgraph
    setup: [otel, "openinference.instrumentation.langchain:LangChainInstrumentor"]
    content_off: {OPENINFERENCE_HIDE_INPUTS: "true", OPENINFERENCE_HIDE_OUTPUTS: "true"}
  openllmetry-openai-off:
    environment: sdk
    app: openai_loop
    setup: [otel, parent_span, "opentelemetry.instrumentation.openai:OpenAIInstrumentor"]
    content_off: {TRACELOOP_TRACE_CONTENT: "false"}
  openllmetry-langgraph-off:
    environment: lang
    app: langgraph
    setup: [otel, "opentelemetry.instrumentation.langchain:LangchainInstrumentor"]
    content_off: {TRACELOOP_TRACE_CONTENT: "false"}
  pydantic-ai-off:
    environment: sdk
    app: pydantic_ai
    setup: [otel]
    content_off: {}
  google-adk-off:
    environment: adk
    app: adk
    model: gemini-2.5-flash
    setup: [otel]
    content_off: {ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS: "false"}
  strands-off:
    environment: adk
    app: strands
    setup: [otel]
    skip: [streamed]
    content_off: {OTEL_SEMCONV_STABILITY_OPT_IN: "gen_ai_unredacted_attributes="}
  vercel-ai-off:
    environment: node
    app: vercel
    content_off: {}
  litellm-off:
    environment: misc
    app: openai_loop
    setup: [otel, parent_span, litellm]
    skip: [streamed]
    content_off: {USE_OTEL_LITELLM_REQUEST_SPAN: "true"}
  langfuse-openai-off:
    environment: lang
    app: openai_loop
    setup: [langfuse_openai]
    variables: *langfuse
    content_off: {}
  langsmith-langgraph-off:
    environment: lang
    app: langgraph
    setup: [otel, langsmith]
    variables: *langsmith
    content_off: {LANGSMITH_HIDE_INPUTS: "true", LANGSMITH_HIDE_OUTPUTS: "true"}
