from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.fallback import FallbackModel

from tests.recording.apps.pydantic_ai import cancel_order
from tests.recording.apps.service import FEEDBACK, TOOLS, Service, Summary, vague
from tests.recording.shop import MCP_SERVER, MODEL, SMALL_MODEL, SYSTEM, log_call

MAIN = f"openai:{MODEL}"
tools = [cancel_order if tool.__name__ == "cancel_order" else tool for tool in TOOLS]
histories = {}


def agent(name="support", model=MAIN, tools=tools, **options):
    return Agent(model, name=name, instructions=SYSTEM, tools=tools, **options)


class PydanticService(Service):
    async def support(self, question):
        run = await agent().run(question, message_history=histories.get(self.turn.session))
        histories[self.turn.session] = run.all_messages()
        return run.output

    async def complete(self, name, instruction, text, model=SMALL_MODEL):
        return (await Agent(f"openai:{model}", name=name, instructions=instruction).run(text)).output

    async def guard_inside(self, question):
        guarded = agent()

        @guarded.output_validator
        async def check(answer: str) -> str:
            await self.screen(answer)
            return answer

        return (await guarded.run(question)).output

    async def retry_feedback(self, question):
        strict = agent()

        @strict.output_validator
        def check(answer: str) -> str:
            if vague(answer):
                raise ModelRetry(FEEDBACK)
            return answer

        return (await strict.run(question)).output

    async def structured(self, question):
        return (await agent(output_type=Summary).run(question)).output.model_dump_json()

    answer_retry = structured

    async def fallback(self, question):
        return (await agent(model=FallbackModel(f"openai:{SMALL_MODEL}", MAIN)).run(question)).output

    async def mcp(self, question):
        toolset = MCPToolset(StdioTransport(**MCP_SERVER), init_timeout=60)
        return (await agent(tools=[], toolsets=[toolset]).run(question)).output

    mcp_error = mcp

    async def sub_agent(self, question):
        async def warehouse(task: str) -> str:
            result = (await agent("keeper").run(task)).output
            log_call("warehouse", {"task": task}, result)
            return result

        return (await agent(tools=[warehouse]).run(question)).output

    async def workflow(self, question):
        facts = await agent("researcher").run(question)
        return (await agent("writer").run("Now write the note.", message_history=facts.all_messages())).output


ask = PydanticService().ask
