from fastmcp.client.transports import StdioTransport
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, ToolRetryMiddleware, before_agent
from langchain.agents.structured_output import ToolStrategy
from langchain.mcp import MCPAdapter
from langchain.messages import HumanMessage, ToolMessage
from langchain.tools import ToolRuntime
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from tests.recording import shop
from tests.recording.apps.service import FEEDBACK, TOOLS, Service, Summary, vague
from tests.recording.shop import MCP_SERVER, MODEL, SMALL_MODEL, SYSTEM, hooks

models = {name: ChatOpenAI(model=name) for name in (MODEL, SMALL_MODEL)}
memory = InMemorySaver()


def agent(name="support", model=MODEL, tools=TOOLS, **options):
    return create_agent(models[model], tools, system_prompt=SYSTEM, name=name, **options)


def graph(first, **nodes):
    builder = StateGraph(MessagesState)
    for name, node in nodes.items():
        builder.add_node(name, node)
    return builder.add_edge(START, first)


def transfer_to_warehouse(runtime: ToolRuntime) -> Command:
    """Hand the customer to the warehouse."""
    shop.log_call("transfer_to_warehouse", {}, "Transferred")
    messages = [*runtime.state["messages"], ToolMessage("Transferred", tool_call_id=runtime.tool_call_id)]
    return Command(goto="warehouse", graph=Command.PARENT, update={"messages": messages})


def find_order(reference: str) -> dict:
    """Look up an order, once a supervisor agrees."""
    interrupt("May the assistant read this order?")
    return shop.find_order(reference)


def confirm(state):
    last = state["messages"][-1].text
    if not last.endswith("?"):
        return Command(goto=END)
    return Command(goto="support", update={"messages": [HumanMessage(interrupt(last))]})


def review(state):
    if not vague(state["messages"][-1].text):
        return Command(goto=END)
    return Command(goto="support", update={"messages": [HumanMessage(FEEDBACK)]})


class LangGraphService(Service):
    async def state_after(self, runnable, message):
        config = {"configurable": {"thread_id": self.turn.session}, "callbacks": hooks.callbacks}
        given = message if isinstance(message, Command) else {"messages": [{"role": "user", "content": message}]}
        return await runnable.ainvoke(given, config)

    async def answer(self, runnable, message):
        return (await self.state_after(runnable, message))["messages"][-1].text

    async def support(self, question):
        return await self.answer(agent(checkpointer=memory, middleware=[ToolRetryMiddleware(max_retries=0)]), question)

    async def complete(self, name, instruction, text, model=SMALL_MODEL):
        return (await models[model].ainvoke([("system", instruction), ("user", text)])).text

    async def guard_inside(self, question):
        @before_agent
        async def check(state, runtime):
            await self.screen(state["messages"][-1].text)

        return await self.answer(agent(middleware=[check]), question)

    async def router(self, question):
        async def classify(state):
            return Command(goto=await self.route(state["messages"][-1].text))

        return await self.answer(graph("classify", classify=classify, orders=agent("orders")).compile(), question)

    async def retry_feedback(self, question):
        reviewed = graph("support", support=agent(), review=review).add_edge("support", "review")
        return await self.answer(reviewed.compile(), question)

    async def structured(self, question):
        state = await self.state_after(agent(response_format=ToolStrategy(Summary)), question)
        return state["structured_response"].model_dump_json()

    async def fallback(self, question):
        return await self.answer(
            agent(model=SMALL_MODEL, middleware=[ModelFallbackMiddleware(models[MODEL])]), question
        )

    async def mcp(self, question):
        async with MCPAdapter(StdioTransport(**MCP_SERVER)) as adapter:
            return await self.answer(agent(tools=await adapter.list_tools()), question)

    mcp_error = mcp

    async def handoff(self, question):
        team = graph("support", support=agent(tools=[transfer_to_warehouse]), warehouse=agent("warehouse"))
        return await self.answer(team.compile(), question)

    async def pause(self, message):
        asking = graph("support", support=agent(), confirm=confirm).add_edge("support", "confirm")
        resumed = self.turn.name == "pause_turn2"
        return await self.answer(asking.compile(memory), Command(resume=message) if resumed else message)

    async def pause_in_tool(self, question):
        careful = agent(tools=[find_order], checkpointer=memory)
        await self.state_after(careful, question)
        return await self.answer(careful, Command(resume=True))


ask = LangGraphService().ask
