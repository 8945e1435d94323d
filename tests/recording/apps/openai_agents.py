from agents import Agent, RunConfig, Runner, function_tool, handoff, trace

from tests.recording.shop import MODEL, SYSTEM, TOOLS, log_call

tools = [function_tool(tool) for tool in TOOLS]
keeper = Agent("warehouse", model=MODEL, tools=tools)
sessions = {}


@function_tool
async def warehouse(task: str) -> str:
    """Ask the warehouse."""
    answer = (await Runner.run(keeper, task)).final_output
    log_call("warehouse", {"task": task}, answer)
    return answer


to_keeper = handoff(keeper, on_handoff=lambda _: log_call("transfer_to_warehouse", {}, {"assistant": "warehouse"}))
agent = Agent("support", instructions=SYSTEM, model=MODEL, tools=[*tools, warehouse], handoffs=[to_keeper])


async def ask(question, turn):
    if turn.name == "workflow":
        with trace("notes"):
            facts = await Runner.run(agent, question)
            return (await Runner.run(Agent("writer", model=MODEL), facts.final_output)).final_output
    items = [*sessions.get(turn.session, []), {"role": "user", "content": question}]
    config = RunConfig(group_id=turn.session)
    if turn.streamed:
        run = Runner.run_streamed(agent, items, run_config=config)
        async for _ in run.stream_events():
            pass
    else:
        run = await Runner.run(agent, items, run_config=config)
    sessions[turn.session] = run.to_input_list()
    return run.final_output
