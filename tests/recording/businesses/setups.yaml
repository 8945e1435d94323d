environments:
  b-sdk: [openai-agents, openai, anthropic, instructor, mcp, flask, logfire, opentelemetry-instrumentation-flask,
          openinference-instrumentation-openai-agents, openinference-instrumentation-openai,
          openinference-instrumentation-anthropic, opentelemetry-instrumentation-openai-agents,
          opentelemetry-instrumentation-openai, opentelemetry-instrumentation-anthropic]
  node-b: [ai@6, "@ai-sdk/openai@3", zod, "@opentelemetry/api", "@opentelemetry/sdk-trace-node",
           "@opentelemetry/resources", "@opentelemetry/exporter-trace-otlp-proto", "@opentelemetry/instrumentation-http",
           "@opentelemetry/instrumentation", "@mastra/core@0", "@mastra/otel-exporter@0"]
  b-maf: [agent-framework-core, agent-framework-openai, agent-framework-orchestrations]
  b-teams: [autogen-agentchat, "autogen-ext[openai]", agno, smolagents, openinference-instrumentation-autogen-agentchat,
            openinference-instrumentation-openai, openinference-instrumentation-agno, openinference-instrumentation-smolagents,
            llama-index-core, llama-index-llms-openai, openinference-instrumentation-llama-index]
  b-crew: [crewai, openai, openinference-instrumentation-crewai, openinference-instrumentation-openai]
  b-lang: [langchain, langgraph, langgraph-supervisor, langchain-openai, langfuse, openinference-instrumentation-langchain,
           opentelemetry-instrumentation-langchain]
  b-genai: [openai-agents, openai, anthropic, instructor, mcp, flask, agno, smolagents, llama-index-core, llama-index-llms-openai,
            opentelemetry-instrumentation-flask, opentelemetry-instrumentation-genai-openai,
            opentelemetry-instrumentation-genai-anthropic, opentelemetry-instrumentation-genai-openai-agents,
            opentelemetry-instrumentation-genai-agno, opentelemetry-instrumentation-genai-smolagents,
            opentelemetry-instrumentation-genai-llama-index]
  b-qwen: [qwen-agent, numpy, soundfile, tqdm, python-dateutil, opentelemetry-instrumentation-genai-qwen-agent,
           opentelemetry-instrumentation-genai-openai]
  b-nemo: [nemoguardrails, langchain-openai]
  b-vendors: [openai-agents, mcp, openai, anthropic, instructor, flask, opentelemetry-instrumentation-flask, agno, openlit,
              opentelemetry-instrumentation-agno, opentelemetry-instrumentation-openai]
  b-clouds: ["google-adk>=2", "strands-agents[openai]"]

instrumentors:
  - &openai opentelemetry-instrumentation-genai-openai
  - &anthropic opentelemetry-instrumentation-genai-anthropic
  - &agents opentelemetry-instrumentation-genai-openai-agents
  - &agno opentelemetry-instrumentation-genai-agno
  - &smolagents opentelemetry-instrumentation-genai-smolagents
  - &llama opentelemetry-instrumentation-genai-llama-index
  - &oi-agents openinference-instrumentation-openai-agents
  - &oi-openai openinference-instrumentation-openai
  - &oi-anthropic openinference-instrumentation-anthropic
  - &oi-autogen openinference-instrumentation-autogen-agentchat
  - &oi-agno openinference-instrumentation-agno
  - &oi-smolagents openinference-instrumentation-smolagents
  - &oi-llama openinference-instrumentation-llama-index
  - &oi-crewai openinference-instrumentation-crewai
  - &oi-langchain openinference-instrumentation-langchain
  - &ol-agents opentelemetry-instrumentation-openai-agents
  - &ol-openai opentelemetry-instrumentation-openai
  - &ol-anthropic opentelemetry-instrumentation-anthropic
  - &ol-langchain opentelemetry-instrumentation-langchain

hidden: &hidden {OPENINFERENCE_HIDE_INPUTS: "true", OPENINFERENCE_HIDE_OUTPUTS: "true", TRACELOOP_TRACE_CONTENT: "false"}
shown: &shown {OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: SPAN_ONLY, ENABLE_SENSITIVE_DATA: "true"}

# A name that ends in -off is a recording without content.
setups:
  airline-openinference: {environment: b-sdk, app: airline, setup: [otel, no_openai_upload, *oi-agents]}
  airline-openinference-off: {environment: b-sdk, app: airline, setup: [otel, no_openai_upload, *oi-agents], variables: *hidden}
  airline-openllmetry: {environment: b-sdk, app: airline, setup: [otel, no_openai_upload, *ol-agents]}
  airline-logfire: {environment: b-sdk, app: airline, setup: [logfire, logfire_openai_agents]}
  insurer-openinference: {environment: b-sdk, app: insurer, setup: [otel, *oi-openai, *oi-anthropic]}
  insurer-openllmetry-anthropic:
    {environment: b-sdk, app: insurer, setup: [otel, *ol-openai, *ol-anthropic], variables: {INSURER_SDK: anthropic}}
  insurer-openllmetry-off:
    environment: b-sdk
    app: insurer
    setup: [otel, *ol-openai, *ol-anthropic]
    variables: *hidden
    skip: [flat_batch_1, flat_batch_2]  # with no text, nothing parts them
  airline-otel: {environment: b-genai, app: airline, setup: [otel, no_openai_upload, *agents, *openai], variables: *shown}
  insurer-otel: {environment: b-genai, app: insurer, setup: [otel, *openai, *anthropic], variables: *shown}
  hotel-autogen-openinference: {environment: b-teams, app: hotel_autogen, setup: [otel, *oi-autogen]}
  hotel-autogen-native: {environment: b-teams, app: hotel_autogen, setup: [otel, *oi-openai]}
  hotel-agno-openinference: {environment: b-teams, app: hotel_agno, setup: [otel, *oi-agno]}
  hotel-agno-otel: {environment: b-genai, app: hotel_agno, setup: [otel, *agno, *openai], variables: *shown}
  hotel-llama-index-openinference: {environment: b-teams, app: hotel_llama_index, setup: [otel, *oi-llama]}
  hotel-llama-index-otel: {environment: b-genai, app: hotel_llama_index, setup: [otel, *llama, *openai], variables: *shown}
  hotel-smolagents-openinference: {environment: b-teams, app: hotel_smolagents, setup: [otel, *oi-smolagents]}
  hotel-smolagents-otel: {environment: b-genai, app: hotel_smolagents, setup: [otel, *smolagents, *openai], variables: *shown}
  hotel-agent-framework: {environment: b-maf, app: hotel_agent_framework, setup: [otel], variables: *shown}
  hotel-agent-framework-off: {environment: b-maf, app: hotel_agent_framework, setup: [otel]}
  hotel-crewai-openinference: {environment: b-crew, app: hotel_crewai, setup: [otel, *oi-crewai, *oi-openai]}
  bank-openinference: {environment: b-lang, app: bank, setup: [otel, *oi-langchain]}
  bank-openllmetry: {environment: b-lang, app: bank, setup: [otel, *ol-langchain]}
  bank-langfuse:
    environment: b-lang
    app: bank
    setup: [langfuse_langchain]
    variables: {LANGFUSE_BASE_URL: "{collector}", LANGFUSE_PUBLIC_KEY: pk-test, LANGFUSE_SECRET_KEY: sk-test}
  recipes-vercel: {environment: b-maf, node: node-b, app: "recipes:VERCEL"}
  recipes-mastra: {environment: b-maf, node: node-b, app: "recipes:MASTRA"}
  hotel-qwen-agent:
    {environment: b-qwen, app: hotel_qwen, setup: [otel, opentelemetry-instrumentation-genai-qwen-agent, *openai], variables: *shown}
  clinic-nemo-guardrails: {environment: b-nemo, app: clinic, setup: [otel], variables: {NEMO_GUARDRAILS_NO_USAGE_STATS: "1"}}
  hotel-agno-openllmetry:
    environment: b-vendors
    app: hotel_agno
    setup: [otel, opentelemetry-instrumentation-agno, *ol-openai]
    skip: [workflow]  # its steps land in traces that nothing joins
  airline-openlit: {environment: b-vendors, app: airline, setup: [no_openai_upload, openlit]}
  hotel-adk: {environment: b-clouds, app: hotel_adk, setup: [otel], variables: *shown}
  hotel-adk-off: {environment: b-clouds, app: hotel_adk, setup: [otel]}
  hotel-strands: {environment: b-clouds, app: hotel_strands, setup: [otel]}
  recipes-vercel-off: {environment: b-maf, node: node-b, app: "recipes:VERCEL"}
