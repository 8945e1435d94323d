from mcp import StdioServerParameters, stdio_client
from strands import Agent, tool
from strands.hooks import AfterInvocationEvent, BeforeInvocationEvent
from strands.models.openai import OpenAIModel
from strands.models.routing import ModelRouter
from strands.multiagent import GraphBuilder, Swarm
from strands.tools.mcp import MCPClient

from tests.recording.apps.service import FEEDBACK, TOOLS, Service, Summary, vague
from tests.recording.shop import MCP_SERVER, MODEL, SMALL_MODEL, SYSTEM

sessions = {}


def agent(name="support", model=None, tools=None, instruction=SYSTEM):
    tools = [tool(function) for function in TOOLS] if tools is None else tools
    model = model or OpenAIModel(model_id=MODEL)
    return Agent(model, name=name, system_prompt=instruction, tools=tools, callback_handler=None)


async def answer(agent, question):
    return str(await agent.invoke_async(question)).strip()


class StrandsService(Service):
    async def support(self, question):
        return await answer(sessions.setdefault(self.turn.session, agent()), question)

    async def complete(self, name, instruction, text, model=SMALL_MODEL):
        return await answer(agent(name, OpenAIModel(model_id=model), [], instruction), text)

    async def guard_inside(self, question):
        async def check(event):
            await self.screen(question)

        guarded = agent()
        guarded.hooks.add_callback(BeforeInvocationEvent, check)
        return await answer(guarded, question)

    async def retry_feedback(self, question):
        def check(event):
            if vague(str(event.result)):
                event.resume = FEEDBACK

        strict = agent()
        strict.hooks.add_callback(AfterInvocationEvent, check)
        return await answer(strict, question)

    async def structured(self, question):
        result = await agent().invoke_async(question, structured_output_model=Summary)
        return result.structured_output.model_dump_json()

    answer_retry = structured

    async def fallback(self, question):
        router = ModelRouter([OpenAIModel(model_id=name) for name in (SMALL_MODEL, MODEL)])
        return await answer(agent(model=router), question)

    async def mcp(self, question):
        with MCPClient(lambda: stdio_client(StdioServerParameters(**MCP_SERVER))) as client:
            return await answer(agent(tools=client.list_tools_sync()), question)

    mcp_error = mcp

    async def swarm(self, question):
        result = await Swarm([agent(), agent("warehouse")]).invoke_async(question)
        return str(result.results["warehouse"].result)

    async def workflow(self, question):
        builder = GraphBuilder()
        builder.add_edge(*(builder.add_node(agent(name), name) for name in ("researcher", "writer")))
        return str((await builder.build().invoke_async(question)).results["writer"].result)


ask = StrandsService().ask
