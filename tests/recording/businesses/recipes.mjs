// A Brazilian recipe site on the Vercel AI SDK and on Mastra. Each line of input is one request to its HTTP server.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { openai } from "@ai-sdk/openai";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { HttpInstrumentation } from "@opentelemetry/instrumentation-http";
import { detectResources, envDetector } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import * as ai from "ai";
import { z } from "zod";

const content = process.env.RECORD_CONTENT === "on";
const models = ["gpt-4o", "gpt-4.1-mini"];
const system = "Você é a cozinheira do Panela Boa.";
const log = [];

function logged(id, shape, run, failed = false) {
  const execute = async (input) => {
    const entry = { name: id, result: null, failed: true };
    log.push(entry);
    return Object.assign(entry, { result: await run(input), failed }).result;
  };
  return { id, description: id, inputSchema: z.object(shape), execute };
}

const tools = {
  buscarReceita: logged("buscarReceita", { prato: z.string() }, () => ({ titulo: "Moqueca-baiana", minutos: 45 })),
  pedirEntrega: logged("pedirEntrega", { cep: z.string() }, () => ({ error: "Fora da área de entrega" }), true),
  salvarLista: logged("salvarLista", { item: z.string() }, () => Promise.reject(new Error("banco indisponível"))),
};

function vercel() {
  const [large, small] = models.map((name) => openai.chat(name));
  const spanProcessors = [new BatchSpanProcessor(new OTLPTraceExporter())];
  const provider = new NodeTracerProvider({ resource: detectResources({ detectors: [envDetector] }), spanProcessors });
  provider.register();
  new HttpInstrumentation({ disableOutgoingRequestInstrumentation: true });
  const traced = (functionId) => ({ experimental_telemetry: { isEnabled: true, functionId, recordInputs: content, recordOutputs: content } });
  const stopWhen = ai.stepCountIs(5);
  const chat = (prompt, more) => ai.streamText({ model: large, system, prompt, tools, stopWhen, ...traced("chat"), ...more }).text;
  const object = (prompt, shape) => ai.generateObject({ model: small, prompt, schema: z.object(shape), ...traced() });
  const text = async (prompt, more) => (await ai.generateText({ model: small, prompt, ...traced(), ...more })).text;
  const handlers = {
    chat,
    async router(prompt) {
      await object(`Classifique este pedido:\n${prompt}`, { tipo: z.string() });
      return chat(prompt);
    },
    async title(prompt) {
      const title = text(JSON.stringify({ role: "user", parts: [{ type: "text", text: prompt }] }), { system: "Crie um nome curto." });
      return (await Promise.all([chat(prompt), title]))[0];
    },
    async optimizer(prompt) {
      const draft = await text(prompt, { model: large, system });
      await object(`Dê uma nota:\n${draft}`, { nota: z.number() });
      return text(`Melhore este texto:\n${draft}`, { model: large, system });
    },
    async subagent(prompt) {
      const nutricionista = logged("nutricionista", { tarefa: z.string() }, ({ tarefa }) => text(tarefa));
      const agent = new ai.ToolLoopAgent({ model: large, instructions: system, tools: { nutricionista }, ...traced("chef") });
      return (await agent.generate({ prompt })).text;
    },
    fallback: (prompt) => text(prompt, { model: large, maxRetries: 0 }).catch(() => text(prompt)),
    outage: (prompt) => text(prompt, { maxRetries: 0 }),
  };
  return { handlers, flush: () => provider.forceFlush() };
}

async function mastra() {
  const [large, small] = models.map((name) => ({ id: `openai/${name}`, url: process.env.OPENAI_BASE_URL, apiKey: "test" }));
  const modules = ["core", "core/agent", "core/tools", "core/workflows", "core/processors", "otel-exporter"];
  const m = Object.assign({}, ...(await Promise.all(modules.map((name) => import(`@mastra/${name}`)))));
  const agent = (id, more) => new m.Agent({ id, name: id, description: id, instructions: system, model: large, ...more });
  const offered = Object.fromEntries(Object.values(tools).map((tool) => [tool.id, m.createTool(tool)]));
  const agents = {
    chat: agent("chef", { tools: offered }),
    moderated: agent("moderado", { inputProcessors: [new m.ModerationProcessor({ model: small })] }),
    supervisor: agent("gerente", { agents: { nutricionista: agent("nutricionista") } }),
    fallback: agent("reserva", { model: [large, small].map((model) => ({ model, maxRetries: 0 })) }),
    editor: agent("editora"),
  };
  const shapes = { inputSchema: z.object({ prompt: z.string() }), outputSchema: z.object({ text: z.string() }) };
  const menu = m.createWorkflow({ id: "cardapio", ...shapes }).then(m.createStep(agents.chat));
  menu.map(async ({ inputData }) => ({ prompt: `Revise: ${inputData.text}` })).then(m.createStep(agents.editor)).commit();
  const endpoint = `${process.env.OTEL_EXPORTER_OTLP_ENDPOINT}/v1/traces`;
  const exporter = new m.OtelExporter({ provider: { custom: { endpoint, protocol: "http/protobuf" } } });
  const observability = { configs: { otel: { serviceName: "recipes", exporters: [exporter] } } };
  const app = new m.Mastra({ agents, workflows: { menu }, observability, logger: false, telemetry: { enabled: false } });
  const asking = (name) => [name, async (prompt) => (await app.getAgent(name).generate(prompt)).text];
  const workflow = async (prompt) => (await (await app.getWorkflow("menu").createRunAsync()).start({ inputData: { prompt } })).result.text;
  return { handlers: { ...Object.fromEntries(Object.keys(agents).map(asking)), workflow }, flush: () => exporter.processor?.forceFlush() };
}

const { handlers, flush } = await { vercel, mastra }[process.argv[2]]();
const server = createRequire(import.meta.url)("http").createServer(async (request, response) => {
  const { handler, text } = JSON.parse(Buffer.concat(await request.toArray()));
  const answer = await handlers[handler](text).catch((error) => console.error(error) ?? null);
  response.writeHead(answer === null ? 500 : 200).end(JSON.stringify(answer));
});
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
for await (const body of createInterface({ input: process.stdin })) {
  const answer = await (await fetch(`http://127.0.0.1:${server.address().port}/api/chat`, { method: "POST", body })).json();
  await new Promise((settled) => setTimeout(settled, 2500));
  await flush();
  console.log("RESULT", JSON.stringify({ answer, log: log.splice(0) }));
}
process.exit();
