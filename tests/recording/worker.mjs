// The JavaScript counterpart of worker.py, with the tools of shop.py.
import { appendFileSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { context, trace } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { detectResources, envDetector } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { z } from "zod";

const { RECORD_CONTENT, RECORD_MODEL, RECORD_TOOL_LOG, OTEL_EXPORTER_OTLP_ENDPOINT } = process.env;
const content = RECORD_CONTENT === "on";
const system = "You are the support assistant of a garden shop.";
const orders = { "G-5521": { state: "dispatched", parcel: "PX-30417" }, "G-8830": { state: "picking", parcel: null } };
const account = { "acct-points": 73519, "acct-tags": ["early-bird", "allotment"], "acct-remark": "" };

function logged(name, shape, answer) {
  const log = (entry) => appendFileSync(RECORD_TOOL_LOG, JSON.stringify({ name, ...entry }) + "\n");
  const execute = async (input) => {
    const result = answer?.(input) ?? null;
    log({ arguments: input, result, failed: !answer });
    if (!answer) throw new Error("ledger service unreachable");
    return result;
  };
  return { id: name, description: name, inputSchema: z.object(shape), execute };
}

const tools = [
  logged("find_order", { reference: z.string() }, ({ reference }) => orders[reference]),
  logged("locate_parcel", { parcel: z.string() }, () => "Scanned at hub Utrecht-Noord"),
  logged("count_stock", { article: z.string(), wanted: z.number() }, () => ({ enough: true, shelf: "aisle-nine" })),
  logged("current_offer", {}, () => "Peat-free mix at half price"),
  logged("read_account", { field: z.string() }, ({ field }) => account[field]),
  logged("cancel_order", { reference: z.string() }),
];
const byName = (wrap) => Object.fromEntries(tools.map((tool) => [tool.id, wrap(tool)]));

function otel() {
  const resource = detectResources({ detectors: [envDetector] });
  const provider = new NodeTracerProvider({
    resource,
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
  });
  provider.register();
  return () => provider.forceFlush();
}

const apps = {
  async vercel() {
    const [ai, { openai }, { OpenTelemetry }] = await Promise.all([
      import("ai"),
      import("@ai-sdk/openai"),
      import("@ai-sdk/otel"),
    ]);
    const flush = otel();
    ai.registerTelemetry(new OpenTelemetry());
    const ask = async ({ question, streamed }) => {
      const telemetry = { functionId: "support", recordInputs: content, recordOutputs: content };
      const request = {
        model: openai(RECORD_MODEL),
        system,
        prompt: question,
        tools: byName(ai.tool),
        stopWhen: ai.stepCountIs(5),
        telemetry,
      };
      return (await (streamed ? ai.streamText : ai.generateText)(request)).text;
    };
    return { ask, flush, packages: ["ai", "@ai-sdk/openai", "@ai-sdk/otel"] };
  },

  // Versions 4 and 5, each of which ignores the other's option names.
  async vercel_experimental() {
    const ai = await import("ai");
    const { createOpenAI } = await import("@ai-sdk/openai");
    const { createAnthropic } = await import("@ai-sdk/anthropic");
    const provider = RECORD_MODEL.startsWith("claude") ? createAnthropic : createOpenAI;
    const model = provider({ baseURL: process.env.OPENAI_BASE_URL, compatibility: "strict" })(RECORD_MODEL);
    const ask = async ({ name, question, streamed }) => {
      const experimental_telemetry = { isEnabled: true, recordInputs: content, recordOutputs: content };
      const request = { model, system, prompt: question, experimental_telemetry };
      if (name === "structured_only") {
        const schema = z.object({ summary: z.string(), days: z.number() });
        return JSON.stringify((await ai.generateObject({ ...request, schema, mode: "json" })).object);
      }
      const steps = { maxSteps: 6, stopWhen: ai.stepCountIs?.(6) };
      const offered = byName((tool) => ({ ...tool, parameters: tool.inputSchema }));
      const result = await (streamed ? ai.streamText : ai.generateText)({ ...request, ...steps, tools: offered });
      await result.consumeStream?.();
      return result.text;
    };
    return { ask, flush: otel(), packages: ["ai", "@ai-sdk/openai", "@ai-sdk/anthropic"] };
  },

  async langchain() {
    const flush = otel();
    const { LangChainInstrumentation } = await import("@arizeai/openinference-instrumentation-langchain");
    new LangChainInstrumentation().manuallyInstrument(await import("@langchain/core/callbacks/manager"));
    const { createAgent, tool } = await import("langchain");
    const { ChatOpenAI } = await import("@langchain/openai");
    const agent = createAgent({
      model: new ChatOpenAI({ model: RECORD_MODEL }),
      tools: tools.map(({ id, inputSchema, execute }) => tool(execute, { name: id, schema: inputSchema })),
      systemPrompt: system,
    });
    const ask = async ({ question }) =>
      (await agent.invoke({ messages: [{ role: "user", content: question }] })).messages.at(-1).text;
    return {
      ask,
      flush,
      packages: ["langchain", "@langchain/openai", "@arizeai/openinference-instrumentation-langchain"],
    };
  },

  async traceloop() {
    const [traceloop, { OpenAI }] = await Promise.all([import("@traceloop/node-server-sdk"), import("openai")]);
    traceloop.initialize({
      appName: "garden-shop",
      baseUrl: OTEL_EXPORTER_OTLP_ENDPOINT,
      traceloopSyncEnabled: false,
      instrumentModules: { openAI: OpenAI },
    });
    const client = new OpenAI();
    const offered = tools.map(({ id, inputSchema }) => ({
      type: "function",
      function: { name: id, parameters: z.toJSONSchema(inputSchema) },
    }));
    const execute = ({ name, arguments: text }) =>
      traceloop
        .withTool({ name }, tools.find(({ id }) => id === name).execute, JSON.parse(text))
        .catch((error) => `Error: ${error.message}`);
    const complete = async (request) => (await client.chat.completions.create(request)).choices[0].message;
    // The SDK's own stream() helper throws once it is instrumented.
    const stream = async (request) => {
      const options = { stream: true, stream_options: { include_usage: true } };
      const message = { role: "assistant", content: "" };
      for await (const { choices } of await client.chat.completions.create({ ...request, ...options })) {
        message.content += choices[0]?.delta.content ?? "";
        for (const call of choices[0]?.delta.tool_calls ?? []) {
          if (call.id) (message.tool_calls ??= []).push(structuredClone(call));
          else message.tool_calls.at(-1).function.arguments += call.function.arguments;
        }
      }
      return message;
    };
    const sessions = {};
    const ask = ({ question, session, streamed }) => {
      const messages = (sessions[session] ??= [{ role: "system", content: system }]);
      const loop = async (content) => {
        messages.push({ role: "user", content });
        for (;;) {
          const request = { model: RECORD_MODEL, messages: [...messages], tools: offered };
          const message = await (streamed ? stream : complete)(request);
          messages.push(message);
          if (!message.tool_calls?.length) return message.content;
          for (const call of message.tool_calls) {
            const result = await execute(call.function);
            const text = typeof result === "string" ? result : JSON.stringify(result);
            messages.push({ role: "tool", tool_call_id: call.id, content: text });
          }
        }
      };
      return traceloop.withAgent({ name: "support", associationProperties: { session_id: session } }, loop, question);
    };
    return { ask, flush: traceloop.forceFlush, packages: ["@traceloop/node-server-sdk", "openai"] };
  },

  async mastra() {
    const { Mastra } = await import("@mastra/core");
    const { Agent } = await import("@mastra/core/agent");
    const { createTool } = await import("@mastra/core/tools");
    const { Observability } = await import("@mastra/observability");
    const { OtelExporter } = await import("@mastra/otel-exporter");
    const { openai } = await import("@ai-sdk/openai");
    const custom = { endpoint: `${OTEL_EXPORTER_OTLP_ENDPOINT}/v1/traces`, protocol: "http/protobuf" };
    const exporter = new OtelExporter({ provider: { custom } });
    const observability = new Observability({
      configs: { otel: { serviceName: "garden-shop", exporters: [exporter] } },
    });
    const support = new Agent({
      id: "support",
      name: "support",
      instructions: system,
      model: openai.chat(RECORD_MODEL),
      tools: byName(createTool),
    });
    const agent = new Mastra({ agents: { support }, observability }).getAgent("support");
    const ask = async ({ question, streamed }) => {
      const options = { tracingOptions: { hideInput: !content, hideOutput: !content } };
      return (await agent[streamed ? "stream" : "generate"](question, options)).text;
    };
    return {
      ask,
      flush: () => exporter.flush(),
      packages: ["@mastra/core", "@mastra/observability", "@mastra/otel-exporter"],
    };
  },
};

const app = await apps[process.argv[2]]();
const version = (name) =>
  JSON.parse(readFileSync(new URL(`node_modules/${name}/package.json`, import.meta.url))).version;
const packages = Object.fromEntries(app.packages.map((name) => [name, version(name)]));
console.log("RESULT {}");
let group;
for await (const line of createInterface({ input: process.stdin })) {
  const turn = JSON.parse(line);
  if (turn.parent && turn.first) group = trace.getTracer("shop").startSpan(turn.parent);
  const parent = turn.parent ? trace.setSpan(context.active(), group) : context.active();
  const answer = await context.with(parent, () => app.ask(turn)).catch(console.error);
  if (turn.parent && turn.last) group.end();
  await new Promise((resolve) => setTimeout(resolve, 500)); // spans end in background callbacks
  await app.flush();
  console.log("\nRESULT", JSON.stringify({ answer: answer ?? null, packages }));
}
process.exit();
