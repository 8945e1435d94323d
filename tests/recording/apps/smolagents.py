from smolagents import OpenAIServerModel, ToolCallingAgent, tool

from tests.recording.shop import MODEL, TOOLS

sessions = {}


def ask(question, turn):
    fresh = ToolCallingAgent(
        [tool(t) for t in TOOLS], OpenAIServerModel(MODEL), stream_outputs=turn.streamed, verbosity_level=-1
    )
    return sessions.setdefault(turn.session, fresh).run(question, reset=False)
