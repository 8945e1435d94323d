# Every worker gets these: dummy keys, and each library's own telemetry and look-ups turned off.
variables:
  OTEL_SERVICE_NAME: garden-shop
  OTEL_EXPORTER_OTLP_PROTOCOL: http/protobuf
  GEMINI_API_KEY: test-key
  AWS_ACCESS_KEY_ID: test
  AWS_SECRET_ACCESS_KEY: test
  AWS_DEFAULT_REGION: us-east-1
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
  PYDANTIC_AI_NO_BANNER: "1"
  FASTMCP_CHECK_FOR_UPDATES: "off"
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
  node-ai4: [ai@4, "@ai-sdk/openai@1", "@ai-sdk/anthropic@1", zod@3, "@opentelemetry/api", "@opentelemetry/sdk-trace-node",
             "@opentelemetry/resources", "@opentelemetry/exporter-trace-otlp-proto"]
  node-ai5: [ai@5, "@ai-sdk/openai@2", "@ai-sdk/anthropic@2", zod, "@opentelemetry/api", "@opentelemetry/sdk-trace-node",
             "@opentelemetry/resources", "@opentelemetry/exporter-trace-otlp-proto"]
  mixed: ["google-adk>=2", litellm, "strands-agents[openai]", "pydantic-ai-slim[openai]", anthropic, boto3, google-genai,
          openinference-instrumentation-google-adk, openinference-instrumentation-litellm,
          openinference-instrumentation-pydantic-ai, openinference-instrumentation-strands-agents]
  vendors: [openai, anthropic, boto3, google-genai, openai-agents, pydantic-ai-slim, langfuse, langsmith, mlflow-tracing,
            sqlparse, llama-index-core, llama-index-llms-openai, langchain, langgraph, langchain-openai, langchain-anthropic,
            openinference-instrumentation-openai, openinference-instrumentation-openai-agents,
            openinference-instrumentation-langchain, opentelemetry-instrumentation-openai,
            opentelemetry-instrumentation-langchain, opentelemetry-instrumentation-bedrock,
            opentelemetry-instrumentation-google-generativeai, opentelemetry-instrumentation-llamaindex,
            opentelemetry-instrumentation-genai-openai]
  crew-traceloop: [crewai, openai, opentelemetry-instrumentation-crewai, opentelemetry-instrumentation-openai]
  2024-11: [--exclude-newer=2024-11-15, openai, anthropic, langchain, langchain-openai, langgraph, traceloop-sdk,
            langchain-community, opentelemetry-instrumentation-openai, opentelemetry-instrumentation-langchain]
  2025-04: [--exclude-newer=2025-04-30, openai, anthropic, langchain, langchain-openai, langgraph, openai-agents, mlflow-skinny,
            pandas, openinference-instrumentation-openai, openinference-instrumentation-anthropic,
            openinference-instrumentation-langchain, openinference-instrumentation-openai-agents, "openlit==1.33.*"]
  2025-07: [--exclude-newer=2025-07-22, openai, anthropic, pydantic-ai-slim, "strands-agents[openai]", langfuse,
            langchain, langchain-openai, langgraph]
  2025-07-litellm: [--exclude-newer=2025-07-22, "litellm[proxy]", openai, opentelemetry-exporter-otlp]
  2025-10: [--exclude-newer=2025-11-01, "openai<2", anthropic, "pydantic-ai-slim==1.0.*",
            "openai-agents<0.4", "langchain<1", langchain-openai, langgraph, mcp, "traceloop-sdk==0.47.*",
            opentelemetry-instrumentation-openai, opentelemetry-instrumentation-langchain, opentelemetry-instrumentation-mcp]
  v2: [--exclude-newer=2025-12-31, openai, openai-agents, pydantic-ai-slim, opentelemetry-instrumentation-openai-v2,
       opentelemetry-instrumentation-openai-agents-v2]
  service: ["pydantic-ai-slim[openai,mcp]", langchain, langgraph, langchain-openai, mcp, fastapi, httpx,
            opentelemetry-instrumentation-fastapi, openinference-instrumentation-langchain,
            opentelemetry-instrumentation-langchain]
  service-adk: ["google-adk>=2", "strands-agents[openai]", mcp, fastapi, httpx, opentelemetry-instrumentation-fastapi]
  agentscope: [agentscope]
  beeai: [beeai-framework, openinference-instrumentation-beeai]
  mirascope: ["mirascope[openai,anthropic,google,ops]"]
  llama-otel: [llama-index-core, llama-index-llms-openai, llama-index-observability-otel]
  livekit: [livekit-agents, livekit-plugins-openai]
  node-traceloop: ["@traceloop/node-server-sdk", openai, zod, "@opentelemetry/api", "@opentelemetry/sdk-trace-node",
                   "@opentelemetry/resources", "@opentelemetry/exporter-trace-otlp-proto"]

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
    LANGFUSE_HOST: "{collector}"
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
  - &mlflow2
    <<: *mlflow
    OTEL_BSP_SCHEDULE_DELAY: "50"
  - &cut
    OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT: "256"
  - &output_tool
    runs: structured/on
    note: "The answer is the arguments of the output tool final_result, which is never run. Compare it as JSON."
  - &handoff
    runs: handoff/on
    note: "The model calls transfer_to_warehouse, which is a handoff and is not counted as a tool."
  - &stray
    note: "The Anthropic SDK's own spans repeat the calls in other traces, which are no runs."
  - &handoff_call
    runs: (transfer|swarm|handoff)/on
    unrecorded: [tool_calls.result]
    note: "A handoff is a tool call with no result of its own."
  - &service
    only: [sequential_tools, model_error, chat, screened, quoting, digest, guard_before, guard_after, guard_inside, router,
           title, suggestions, all_side_calls, retry_feedback, structured, fallback, tool_error, error_values,
           harmless_values, no_arguments, mcp, mcp_error, fails_after_agent, fails_before_model, unauthorised, other_route]
    content_on: {}
    labels:
      - {runs: fails_after_agent/on, unrecorded: [output], note: "The agent answered, but the user got HTTP 500."}
      - {runs: digest_summary/on, note: "The job's closing call serves none of its items, so it is a run of its own."}
      - {runs: (structured|answer_retry)/on, note: "The answer is the arguments of an answer tool. Compare it as JSON."}
      - *handoff_call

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
    setup: [mlflow, mlflow_autolog langchain]
    also: [sub_agent, retrieval]
    variables: *mlflow
  mlflow-anthropic:
    <<: *in_code
    environment: lang
    app: anthropic_loop
    model: claude-haiku-4-5
    setup: [mlflow, mlflow_autolog anthropic, mlflow_decorators]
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

  # Older versions.
  openllmetry-0.33-openai:
    environment: 2024-11
    app: openai_loop
    setup: [traceloop]
    only: [sequential_tools, streamed, tool_error, repeated_tool, long_conversation, image]
    content_on: {}
  openllmetry-0.33-anthropic:
    environment: 2024-11
    app: anthropic_loop
    setup: [traceloop]
    only: [sequential_tools, parallel_tools, tool_error, no_arguments]
    model: claude-haiku-4-5
    content_on: {}
  openllmetry-0.33-langgraph:
    environment: 2024-11
    app: react_graph
    setup: [otel, "opentelemetry.instrumentation.langchain:LangchainInstrumentor"]
    only: [sequential_tools, parallel_tools, tool_error, workflow]
    content_on: {}
  openllmetry-0.47-responses:
    environment: 2025-10
    app: responses_loop
    setup: [traceloop]
    only: [sequential_tools, parallel_tools, thinking, structured, conversation_turn1, conversation_turn2]
    content_on: {}
  openllmetry-0.47-langgraph:
    environment: 2025-10
    app: react_graph
    setup: [otel, "opentelemetry.instrumentation.langchain:LangchainInstrumentor", "opentelemetry.instrumentation.openai:OpenAIInstrumentor"]
    only: [odd_results, long_conversation, batch]
    content_on: {}
  openllmetry-0.47-openai-agents:
    environment: 2025-10
    app: openai_agents
    setup: [no_openai_upload, traceloop]
    only: [sequential_tools, tool_error, handoff, workflow]
    content_on: {}
    labels: [*handoff]
  openllmetry-0.47-mcp:
    environment: 2025-10
    app: mcp_client
    setup: [traceloop]
    only: [sequential_tools, tool_error, repeated_tool, no_arguments]
    variables: {TRACELOOP_MCP: "1"}
    content_on: {}
  openinference-2025-openai:
    environment: 2025-04
    app: openai_loop
    setup: [otel, parent_span, "openinference.instrumentation.openai:OpenAIInstrumentor"]
    only: [long_conversation, image, malformed_arguments, app_retry, odd_results, structured]
    content_on: {}
  openinference-2025-anthropic:
    environment: 2025-04
    app: anthropic_loop
    setup: [otel, parent_span, "openinference.instrumentation.anthropic:AnthropicInstrumentor"]
    only: [sequential_tools, parallel_tools, thinking, image, tool_error]
    model: claude-haiku-4-5
    content_on: {}
  openinference-2025-langgraph:
    environment: 2025-04
    app: react_graph
    setup: [otel, "openinference.instrumentation.langchain:LangChainInstrumentor"]
    only: [repeated_tool, tool_error, long_conversation, workflow, odd_results, no_arguments]
    content_on: {}
  openinference-2025-openai-agents:
    environment: 2025-04
    app: openai_agents
    setup: [otel, no_openai_upload, "openinference.instrumentation.openai_agents:OpenAIAgentsInstrumentor"]
    only: [sequential_tools, thinking, malformed_arguments, workflow, handoff]
    content_on: {}
    labels: [*handoff]
  openlit-1.33-openai:
    environment: 2025-04
    app: openai_loop
    setup: [openlit, parent_span]
    only: [plain, sequential_tools, parallel_tools, conversation_turn1, conversation_turn2]
    content_on: {}
  openlit-1.33-anthropic:
    environment: 2025-04
    app: anthropic_loop
    setup: [openlit, parent_span]
    only: [plain, sequential_tools, model_error]
    model: claude-haiku-4-5
    content_on: {}
  mlflow-2-openai:
    environment: 2025-04
    app: openai_loop
    setup: [wait_for_export, mlflow_autolog openai, mlflow_decorators]
    only: [sequential_tools, tool_error, streamed, odd_results, app_retry, image]
    variables: *mlflow2
    content_on: {}
  mlflow-2-langgraph:
    environment: 2025-04
    app: react_graph
    setup: [wait_for_export, mlflow_autolog langchain]
    only: [parallel_tools, tool_error, model_error, workflow]
    variables: *mlflow2
    content_on: {}
  pydantic-ai-0.4:
    environment: 2025-07
    app: pydantic_ai
    setup: [otel]
    only: [sequential_tools, tool_error, structured, conversation_turn1, conversation_turn2, streamed, model_error]
    style: output_tool
    content_on: {}
    labels: [*output_tool]
  pydantic-ai-1.0-format1:
    environment: 2025-10
    app: pydantic_ai
    setup: [otel]
    only: [thinking, image, odd_results, batch]
    model: anthropic:claude-haiku-4-5
    variables: {RECORD_FORMAT: "1"}
    content_on: {}
    labels:
      - {note: "Usage is only in the agent span's details, where the input count leaves out the cache."}
  pydantic-ai-1.0:
    environment: 2025-10
    app: pydantic_ai
    setup: [otel]
    only: [structured, malformed_arguments, repeated_tool, no_arguments, long_conversation, sdk_retry]
    style: output_tool
    content_on: {}
    labels: [*output_tool]
  strands-1.0:
    environment: 2025-07
    app: strands
    setup: [otel]
    only: [sequential_tools, parallel_tools, tool_error, model_error, odd_results]
    content_on: {}
  langfuse-3-openai:
    environment: 2025-07
    app: openai_loop
    setup: [langfuse_openai]
    only: [sequential_tools, tool_error, streamed, odd_results, structured, app_retry]
    variables: *langfuse
    content_on: {}
  langfuse-3-langgraph:
    environment: 2025-07
    app: react_graph
    setup: [langfuse_langchain]
    only: [repeated_tool, tool_error, model_error, workflow, conversation_turn1, conversation_turn2]
    variables: *langfuse
    content_on: {}
  litellm-2025:
    environment: 2025-07-litellm
    app: openai_loop
    setup: [otel, parent_span, litellm]
    only: [sequential_tools, parallel_tools, structured]
    content_on: {}
    variables: {OTEL_EXPORTER_OTLP_ENDPOINT: "{collector}/v1/traces"}
    labels: *no_parent
  otel-openai-agents-v2:
    environment: v2
    app: openai_agents
    setup: [otel, no_openai_upload, "opentelemetry.instrumentation.openai_agents:OpenAIAgentsInstrumentor"]
    only: [sequential_tools, tool_error, handoff, sub_agent, workflow, model_error]
    content_on: {}
    labels: [*handoff]
  otel-openai-v2-2025:
    environment: v2
    app: openai_loop
    setup: [otel, parent_span, "opentelemetry.instrumentation.openai_v2:OpenAIInstrumentor"]
    only: [image, malformed_arguments, repeated_tool, odd_results, app_retry, long_conversation]
    content_on: {OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "true"}
  vercel-ai-4:
    environment: node-ai4
    app: vercel_experimental
    only: [sequential_tools, streamed, structured_only, odd_results, sdk_retry, model_error]
    content_on: {}
  vercel-ai-4-anthropic:
    environment: node-ai4
    app: vercel_experimental
    only: [thinking, parallel_tools, no_arguments]
    model: claude-haiku-4-5
    content_on: {}
  vercel-ai-5:
    environment: node-ai5
    app: vercel_experimental
    only: [tool_error, streamed, structured_only, malformed_arguments, thinking, sdk_retry]
    content_on: {}
  vercel-ai-5-anthropic:
    environment: node-ai5
    app: vercel_experimental
    only: [thinking, streamed, repeated_tool, batch]
    model: claude-haiku-4-5
    content_on: {}

  # Other APIs and frameworks under each family.
  openllmetry-responses:
    environment: vendors
    app: responses_loop
    setup: [otel, parent_span, "opentelemetry.instrumentation.openai:OpenAIInstrumentor"]
    only: [sequential_tools, streamed, thinking, image, malformed_arguments, app_retry]
    content_on: {}
  openllmetry-gemini:
    environment: vendors
    app: gemini
    setup: [otel, parent_span, "opentelemetry.instrumentation.google_generativeai:GoogleGenerativeAiInstrumentor"]
    only: [plain, sequential_tools, thinking, image, streamed]
    model: gemini-2.5-flash
    content_on: {}
    labels:
      - {note: "The output count leaves out reasoning, which only the total includes."}
      - {runs: streamed/on, note: "Only the last chunk of the answer is recorded."}
  openllmetry-bedrock:
    environment: vendors
    app: bedrock_loop
    setup: [otel, parent_span, "opentelemetry.instrumentation.bedrock:BedrockInstrumentor"]
    only: [sequential_tools, tool_error, streamed, thinking, model_error]
    model: anthropic.claude-haiku-4-5-20251001-v1:0
    content_on: {}
  openllmetry-llama-index:
    environment: vendors
    app: llama_index
    setup: [otel, "opentelemetry.instrumentation.llamaindex:LlamaIndexInstrumentor",
            "opentelemetry.instrumentation.openai:OpenAIInstrumentor"]
    only: [plain, sequential_tools, tool_error, retrieval]
    content_on: {}
  openllmetry-crewai:
    environment: crew-traceloop
    app: crewai
    setup: [otel, "opentelemetry.instrumentation.crewai:CrewAIInstrumentor", "opentelemetry.instrumentation.openai:OpenAIInstrumentor"]
    only: [plain, sequential_tools, tool_error, model_error]
    content_on: {}
  openllmetry-langgraph-anthropic:
    environment: vendors
    app: react_graph
    setup: [otel, "opentelemetry.instrumentation.langchain:LangchainInstrumentor"]
    only: [thinking, odd_results, workflow, image]
    model: claude-haiku-4-5
    content_on: {}
  langfuse-responses:
    environment: vendors
    app: responses_loop
    setup: [langfuse_openai]
    only: [sequential_tools, streamed, thinking, structured, malformed_arguments, app_retry]
    variables: *langfuse
    content_on: {}
  langfuse-langgraph-anthropic:
    environment: vendors
    app: react_graph
    setup: [langfuse_langchain]
    only: [sequential_tools, thinking, odd_results, no_arguments]
    model: claude-haiku-4-5
    variables: *langfuse
    content_on: {}
  langsmith-anthropic:
    environment: vendors
    app: anthropic_loop
    setup: [otel, langsmith, langsmith_anthropic]
    only: [sequential_tools, tool_error, thinking, image, app_retry]
    model: claude-haiku-4-5
    variables: *langsmith
    content_on: {}
    labels: [*stray]
  langsmith-langgraph-anthropic:
    environment: vendors
    app: react_graph
    setup: [otel, langsmith]
    only: [thinking, repeated_tool, odd_results, workflow]
    model: claude-haiku-4-5
    variables: *langsmith
    content_on: {}
    labels: [*stray]
  mlflow-responses:
    environment: vendors
    app: responses_loop
    setup: [mlflow, mlflow_autolog openai, mlflow_decorators]
    only: [sequential_tools, streamed, thinking, image, odd_results]
    variables: *mlflow
    content_on: {}
  mlflow-gemini:
    environment: vendors
    app: gemini
    setup: [mlflow, mlflow_autolog gemini]
    only: [plain, sequential_tools, thinking, conversation_turn1, conversation_turn2]
    model: gemini-2.5-flash
    variables: *mlflow
    content_on: {}
  mlflow-bedrock:
    environment: vendors
    app: bedrock_loop
    setup: [mlflow, mlflow_autolog bedrock, mlflow_decorators]
    only: [sequential_tools, tool_error, streamed, thinking]
    model: anthropic.claude-haiku-4-5-20251001-v1:0
    variables: *mlflow
    content_on: {}
  mlflow-openai-agents:
    environment: vendors
    app: openai_agents
    setup: [mlflow, no_openai_upload, mlflow_autolog openai]
    only: [sequential_tools, tool_error, handoff, workflow, model_error]
    variables: *mlflow
    content_on: {}
    labels: [*handoff]
  mlflow-pydantic-ai:
    environment: vendors
    app: pydantic_ai
    setup: [mlflow, mlflow_autolog pydantic_ai]
    only: [sequential_tools, tool_error, structured, conversation_turn1, conversation_turn2]
    style: output_tool
    variables: {<<: *mlflow, RECORD_FORMAT: none}
    content_on: {}
    labels: [*output_tool]
  mlflow-llama-index:
    environment: vendors
    app: llama_index
    setup: [mlflow, mlflow_autolog llama_index]
    only: [plain, sequential_tools, tool_error, retrieval]
    variables: *mlflow
    content_on: {}
  openlit-responses:
    environment: lit
    app: responses_loop
    setup: [openlit, parent_span]
    only: [sequential_tools, parallel_tools, streamed, thinking, structured]
    content_on: {}
  openlit-anthropic:
    environment: lit
    app: anthropic_loop
    setup: [openlit, parent_span]
    only: [sequential_tools, repeated_tool, streamed, thinking, image, app_retry]
    model: claude-haiku-4-5
    content_on: {}
  litellm-anthropic:
    environment: mixed
    app: openai_loop
    setup: [otel, parent_span, litellm]
    only: [sequential_tools, repeated_tool, thinking, image, app_retry]
    model: anthropic/claude-haiku-4-5
    content_on: {USE_OTEL_LITELLM_REQUEST_SPAN: "true"}
  litellm-responses:
    environment: mixed
    app: responses_loop
    setup: [otel, parent_span, litellm]
    only: [sequential_tools, parallel_tools, thinking, model_error]
    content_on: {USE_OTEL_LITELLM_REQUEST_SPAN: "true"}
  pydantic-ai-gemini:
    environment: mixed
    app: pydantic_ai
    setup: [otel]
    only: [structured, thinking, image, odd_results, batch]
    model: google:gemini-2.5-flash
    style: output_tool
    content_on: {}
    labels: [*output_tool]
  pydantic-ai-bedrock:
    environment: mixed
    app: pydantic_ai
    setup: [otel]
    only: [sequential_tools, thinking, streamed, no_arguments]
    model: bedrock:anthropic.claude-haiku-4-5-20251001-v1:0
    content_on: {}
  strands-bedrock:
    environment: mixed
    app: strands
    setup: [otel]
    only: [thinking, image, odd_results, batch]
    model: anthropic.claude-haiku-4-5-20251001-v1:0
    content_on: {}
  google-adk-litellm:
    environment: mixed
    app: adk
    setup: [otel]
    only: [sequential_tools, thinking, odd_results, workflow, batch]
    model: openai/gpt-4o-mini
    content_on: {OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: SPAN_ONLY}
    labels:
      - {note: "Reasoning is added to an output count that already includes it."}
      - {runs: thinking/on, unrecorded: [output], note: "The thought is a plain text part before the answer."}
  openinference-google-adk:
    environment: mixed
    app: adk
    setup: [otel, "openinference.instrumentation.google_adk:GoogleADKInstrumentor"]
    only: [sequential_tools, parallel_tools, tool_error, thinking, workflow, streamed]
    model: gemini-2.5-flash
    content_on: {}
  openinference-pydantic-ai:
    environment: mixed
    app: pydantic_ai
    setup: ["otel_through openinference.instrumentation.pydantic_ai:OpenInferenceSpanProcessor"]
    only: [sequential_tools, tool_error, structured, conversation_turn1, conversation_turn2, thinking]
    style: output_tool
    content_on: {}
    labels: [*output_tool]
  openinference-strands:
    environment: mixed
    app: strands
    setup: ["otel_through openinference.instrumentation.strands_agents:StrandsAgentsToOpenInferenceProcessor"]
    only: [sequential_tools, parallel_tools, tool_error, model_error, conversation_turn1, conversation_turn2]
    content_on: {}
  openinference-litellm:
    environment: mixed
    app: openai_loop
    setup: [otel, parent_span, "openinference.instrumentation.litellm:LiteLLMInstrumentor", litellm_client]
    only: [sequential_tools, streamed, thinking, image, app_retry]
    model: anthropic/claude-haiku-4-5
    content_on: {}
    labels:
      - {unrecorded: [models], note: "Only calls that ask for a tool keep the response's model."}

  # Two instrumentations at once.
  langfuse-and-openinference:
    environment: vendors
    app: openai_agents
    setup: [langfuse_root, no_openai_upload, "openinference.instrumentation.openai_agents:OpenAIAgentsInstrumentor", "openinference.instrumentation.openai:OpenAIInstrumentor"]
    only: [sequential_tools, tool_error, repeated_tool, workflow, streamed]
    variables: *langfuse
    content_on: {}
  pydantic-ai-and-otel-openai:
    environment: vendors
    app: pydantic_ai
    setup: [otel, "opentelemetry.instrumentation.genai.openai:OpenAIInstrumentor"]
    only: [sequential_tools, structured, malformed_arguments, streamed, batch]
    model: openai-chat:gpt-4o-mini
    style: output_tool
    content_on: {OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: SPAN_ONLY}
    labels: [*output_tool]
  langsmith-and-openllmetry:
    environment: vendors
    app: react_graph
    setup: [otel, langsmith, "opentelemetry.instrumentation.langchain:LangchainInstrumentor"]
    only: [plain, sequential_tools, tool_error, repeated_tool]
    variables: *langsmith
    content_on: {}

  # Attribute values cut at 256 characters.
  otel-openai-cut:
    environment: vendors
    app: openai_loop
    setup: [otel, parent_span, "opentelemetry.instrumentation.genai.openai:OpenAIInstrumentor"]
    only: [plain, sequential_tools, long_answer, conversation_turn1, conversation_turn2]
    variables: *cut
    content_on: {OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: SPAN_ONLY}
  openinference-langgraph-cut:
    environment: vendors
    app: react_graph
    setup: [otel, "openinference.instrumentation.langchain:LangChainInstrumentor"]
    only: [plain, sequential_tools, long_answer, conversation_turn1, conversation_turn2]
    variables: *cut
    content_on: {}
  pydantic-ai-cut:
    environment: vendors
    app: pydantic_ai
    setup: [otel]
    only: [plain, sequential_tools, long_answer, conversation_turn1, conversation_turn2]
    variables: *cut
    content_on: {}
  vercel-ai-5-cut:
    environment: node-ai5
    app: vercel_experimental
    only: [plain, sequential_tools, long_answer]
    variables: *cut
    content_on: {}

  # Frameworks as applications use them.
  service-pydantic-ai:
    <<: *service
    environment: service
    app: pydantic_ai_service
    style: output_tool
    setup: [otel]
    also: [sub_agent, workflow, answer_retry]
  service-langgraph-openinference: &langgraph_service
    <<: *service
    environment: service
    app: langgraph_service
    style: schema_tool
    setup: [otel, "openinference.instrumentation.langchain:LangChainInstrumentor"]
    also: [handoff, pause_turn1, pause_turn2, pause_in_tool]
  service-langgraph-openllmetry:
    <<: *langgraph_service
    setup: [otel, "opentelemetry.instrumentation.langchain:LangchainInstrumentor"]
  service-strands:
    <<: *service
    environment: service-adk
    app: strands_service
    style: schema_tool
    setup: [otel]
    also: [swarm, workflow, answer_retry]
  service-google-adk:
    <<: *service
    environment: service-adk
    app: adk_service
    model: gemini-2.5-flash
    style: adk
    setup: [otel]
    also: [transfer, workflow]
    content_on: {OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: SPAN_ONLY}

  # Frameworks with their own tracing, or in other languages.
  agentscope:
    environment: agentscope
    app: agentscope
    setup: [otel]
    also: [no_arguments, thinking, batch, chat]
    content_on: {}
  openinference-beeai:
    environment: beeai
    app: beeai
    style: beeai
    labels:
      - {runs: model_error/on, unrecorded: [llm_calls], note: "The refused request is tried four times inside one span."}
    setup: [otel, "openinference.instrumentation.beeai:BeeAIInstrumentor"]
    also: [no_arguments, batch]
    content_on: {}
  mirascope:
    environment: mirascope
    app: mirascope
    setup: [otel]
    also: [no_arguments, batch, chat]
    content_on: {}
  llama-index-otel:
    environment: llama-otel
    app: llama_index
    setup: [llama_index_otel]
    also: [no_arguments, retrieval, batch]
    content_on: {}
  livekit:
    environment: livekit
    app: livekit
    setup: [otel]
    only: [plain, sequential_tools, parallel_tools, tool_error, model_error, no_arguments, handoff, chat]
    labels: [*handoff_call]
    content_on: {}
  openllmetry-js:
    environment: node-traceloop
    app: traceloop
    skip: [model_error]  # a span that throws is never ended, so nothing in the trace tells of the failure
    also: [no_arguments, batch, chat]
    content_on: {}
    content_off: {TRACELOOP_TRACE_CONTENT: "false"}
  spring-ai: &spring_ai
    environment: maven-1
    also: [no_arguments, batch]
    content_on: {SPRING_AI_TOOLS_OBSERVATIONS_INCLUDECONTENT: "true", RECORD_MESSAGES: "true"}
    content_off: {}
  spring-ai-2:
    <<: *spring_ai
    environment: maven-2
    variables: {RECORD_PATH: /v1}
