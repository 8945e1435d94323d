from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

from tests.recording.shop import MODEL, SYSTEM, TOOLS


def ask(question, turn):
    llm = LLM(model=MODEL, stream=turn.streamed)
    agent = Agent(
        role="support",
        goal="Help customers",
        backstory=SYSTEM,
        llm=llm,
        tools=[tool(t) for t in TOOLS],
        max_retry_limit=0,
    )
    return (
        Crew(agents=[agent], tasks=[Task(description=question, expected_output="A short reply", agent=agent)])
        .kickoff()
        .raw
    )
