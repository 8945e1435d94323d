from agents import Agent, RunConfig, Runner, SQLiteSession, function_tool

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


agent = Agent("support", instructions=SYSTEM, model=MODEL, tools=[*tools, warehouse], handoffs=[keeper])


async def ask(question, turn):
    session = sessions.setdefault(turn.session, SQLiteSession(turn.session))
    options = {"session": session, "run_config": RunConfig(group_id=turn.session)}
    if turn.streamed:
        run = Runner.run_streamed(agent, question, **options)
        async for _ in run.stream_events():
            pass
    else:
        run = await Runner.run(agent, question, **options)
    return run.final_output
