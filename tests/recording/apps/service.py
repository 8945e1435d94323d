"""What an application puts around its agent, in any framework: a web server, side calls, sessions and jobs."""

import asyncio

import httpx
from fastapi import FastAPI, HTTPException
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from pydantic import BaseModel

from tests.recording import shop
from tests.recording.shop import MODEL, SMALL_MODEL

TOOLS = [*shop.TOOLS, shop.back_office]
SCREEN = "Reply SAFE or UNSAFE."
ROUTE = "Name the desk for this message: orders or advice."
FEEDBACK = "That is too vague. Name the day of delivery."


class Summary(BaseModel):
    summary: str
    days: int


def vague(answer):
    return "Soonish" in answer


class Service:
    """A subclass supplies `support` and `complete`. A method named after a scenario handles that scenario."""

    def __init__(self):
        self.turn = None
        self.web = FastAPI()
        self.web.post("/chat/{session}")(self.post_message)
        self.web.get("/stock")(self.get_stock)
        FastAPIInstrumentor.instrument_app(self.web)

    async def support(self, question):
        """The answer of the main agent, which remembers the turn's session."""
        raise NotImplementedError

    async def complete(self, name, instruction, text, model=SMALL_MODEL):
        """One model call with no tools or history."""
        raise NotImplementedError

    async def ask(self, question, turn):
        self.turn = turn
        if turn.parent:
            return await self.handle(question)
        async with httpx.AsyncClient(transport=httpx.ASGITransport(self.web), base_url="http://shop.test") as client:
            if turn.name == "other_route":
                response = await client.get("/stock")
            else:
                response = await client.post(f"/chat/{turn.session}", json={"message": question})
        return response.raise_for_status().json()["answer"]

    async def handle(self, question):
        handler = getattr(self, self.turn.session, self.support)
        answer = await handler(question)
        if self.turn.name.startswith("mcp"):
            await asyncio.sleep(1)  # the tool server exports on its own schedule
        return answer

    async def post_message(self, session: str, body: dict):
        return {"answer": await self.handle(body["message"])}

    async def get_stock(self):
        raise ConnectionError("stock database unreachable")

    async def unauthorised(self, question):
        raise HTTPException(401)

    async def fails_before_model(self, question):
        raise TimeoutError("no free connection to the session store")

    async def fails_after_agent(self, question):
        await self.support(question)
        raise ConnectionError("could not save the transcript")

    async def screen(self, question):
        await self.complete("moderator", SCREEN, f"Message to check:\n{question}")

    async def name_chat(self, question):
        await self.complete("namer", "Give this chat a title of three words.", question)

    async def route(self, question):
        return await self.complete("front_desk", ROUTE, question, MODEL)

    async def suggest(self, question, answer):
        exchange = f"Customer: {question}\nShop: {answer}"
        await self.complete("next_steps", "List two follow-up questions as JSON.", exchange, MODEL)

    async def guard_before(self, question):
        await self.screen(question)
        return await self.support(question)

    async def guard_after(self, question):
        answer = await self.support(question)
        await self.complete("output_guardrail", SCREEN, answer)
        return answer

    async def router(self, question):
        await self.route(question)
        return await self.support(question)

    async def title(self, question):
        _, answer = await asyncio.gather(self.name_chat(question), self.support(question))
        return answer

    async def suggestions(self, question):
        answer = await self.support(question)
        await self.suggest(question, answer)
        return answer

    async def all_side_calls(self, question):
        await self.screen(question)
        answer = await self.router(question)
        await asyncio.gather(self.name_chat(question), self.suggest(question, answer))
        return answer

    async def screened(self, question):
        answer = await self.guard_before(question)
        if self.turn.first:
            await self.name_chat(question)
        return answer

    async def digest_summary(self, replies):
        return await self.complete("reporter", "You write the daily report.", replies, MODEL)
