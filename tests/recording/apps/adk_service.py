from google.adk.agents import Agent, BaseAgent, LoopAgent, SequentialAgent
from google.adk.events import Event, EventActions
from google.adk.models import FallbackModel
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from google.genai.types import ModelContent, UserContent
from mcp import StdioServerParameters

from tests.recording.apps.service import FEEDBACK, TOOLS, Service, Summary, vague
from tests.recording.shop import MCP_SERVER, MODEL, SMALL_MODEL, SYSTEM

sessions = InMemorySessionService()


def agent(name="support", model=MODEL, tools=TOOLS, instruction=SYSTEM, **options):
    return Agent(
        name=name,
        model=model,
        instruction=instruction,
        tools=tools,
        on_tool_error_callback=lambda error, **_: {"error": str(error)},
        **options,
    )


class Reviewer(BaseAgent):
    async def _run_async_impl(self, context):
        if vague(context.session.state["draft"]):
            yield Event(author=self.name, invocation_id=context.invocation_id, content=ModelContent(FEEDBACK))
        else:
            yield Event(author=self.name, invocation_id=context.invocation_id, actions=EventActions(escalate=True))


class AdkService(Service):
    async def answer(self, root, question, session=None):
        runner = Runner(agent=root, app_name="shop", session_service=sessions, auto_create_session=True)
        events = runner.run_async(
            user_id="customer", session_id=session or self.turn.session, new_message=UserContent(question)
        )
        return [event async for event in events if event.content][-1].content.parts[-1].text

    async def support(self, question):
        return await self.answer(agent(), question)

    async def complete(self, name, instruction, text, model=SMALL_MODEL):
        scratch = await sessions.create_session(app_name="shop", user_id="customer")
        return await self.answer(agent(name, model, [], instruction), text, scratch.id)

    async def guard_inside(self, question):
        async def check(callback_context):
            await self.screen(question)

        return await self.answer(agent(before_agent_callback=check), question)

    async def retry_feedback(self, question):
        steps = [agent(output_key="draft"), Reviewer(name="reviewer")]
        return await self.answer(LoopAgent(name="refine", sub_agents=steps, max_iterations=3), question)

    async def structured(self, question):
        answer = await self.answer(agent(output_schema=Summary), question)
        return Summary.model_validate_json(answer).model_dump_json()

    async def fallback(self, question):
        return await self.answer(agent(model=FallbackModel(models=[SMALL_MODEL, MODEL])), question)

    async def mcp(self, question):
        server = StdioConnectionParams(server_params=StdioServerParameters(**MCP_SERVER), timeout=60)
        toolset = McpToolset(connection_params=server)
        try:
            return await self.answer(agent(tools=[toolset]), question)
        finally:
            await toolset.close()

    mcp_error = mcp

    async def transfer(self, question):
        return await self.answer(agent(tools=[], sub_agents=[agent("warehouse")]), question)

    async def workflow(self, question):
        steps = [agent("researcher"), agent("writer")]
        return await self.answer(SequentialAgent(name="notes", sub_agents=steps), question)


ask = AdkService().ask
