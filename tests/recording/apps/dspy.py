import dspy

from tests.recording.shop import MODEL, TOOLS, log_call

dspy.configure(lm=dspy.LM(f"openai/{MODEL}", cache=False, num_retries=0))
agent = dspy.ReAct("question -> answer", tools=TOOLS)


def ask(question, turn):
    prediction = agent(question=question)
    log_call("submit", {"answer": prediction.answer}, {"answer": prediction.answer})
    return prediction.answer
