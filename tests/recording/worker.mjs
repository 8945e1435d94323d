// The JavaScript counterpart of worker.py, with the tools of shop.py.
import { appendFileSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { detectResources, envDetector } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { z } from "zod";

const { RECORD_CONTENT, RECORD_MODEL, RECORD_TOOL_LOG, OTEL_EXPORTER_OTLP_ENDPOINT } = process.env;
const content = RECORD_CONTENT === "on";
const system = "You are the support assistant of a garden shop.";
const orders = { "G-5521": { state: "dispatched", parcel: "PX-30417" }, "G-8830": { state: "picking", parcel: null } };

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
for await (const line of createInterface({ input: process.stdin })) {
  const answer = await app.ask(JSON.parse(line)).catch(console.error);
  await new Promise((resolve) => setTimeout(resolve, 500)); // spans end in background callbacks
  await app.flush();
  console.log("\nRESULT", JSON.stringify({ answer: answer ?? null, packages }));
}
process.exit();
