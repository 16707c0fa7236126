"""Pydantic AI behind its own AG-UI adapter."""

import os

import httpx2
import uvicorn
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

client = httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None), timeout=None)
provider = OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="unused", http_client=client)
agent = Agent(OpenAIChatModel("bench", provider=provider), instructions="You are a helpful assistant.")


@agent.tool_plain
async def lookup(q: str) -> str:
    """Look up an order."""
    return (await client.post(os.environ["TOOL_URL"], json={"q": q})).text


async def run(request: Request) -> Response:
    return await AGUIAdapter.dispatch_request(request, agent=agent)


host, port = os.environ["ADDR"].split(":")
app = Starlette(routes=[Route("/", run, methods=["POST"])])
uvicorn.run(app, host=host, port=int(port), backlog=4096, timeout_keep_alive=120, log_level="warning")
