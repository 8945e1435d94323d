from smolagents import OpenAIServerModel, ToolCallingAgent, tool

from tests.recording.shop import MODEL, TOOLS, log_call

sessions = {}


def ask(question, turn):
    fresh = ToolCallingAgent(
        [tool(t) for t in TOOLS], OpenAIServerModel(MODEL), stream_outputs=turn.streamed, verbosity_level=-1
    )
    answer = sessions.setdefault(turn.session, fresh).run(question, reset=False)
    log_call("final_answer", {"answer": answer}, answer)
    return answer
