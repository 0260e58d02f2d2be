"""The least that a bot on our libraries can do: pass messages to the model and answers back, keeping nothing."""

import asyncio
import os
from importlib import import_module

import aiohttp
import anthropic
import uvloop

for library in ("apscheduler.schedulers.asyncio", "fastapi", "sqlmodel", "telegram", "typer", "uvicorn"):
    import_module(library)  # So that its start and its memory can be compared with ours.

API = f"{os.environ['TELEGRAM_API_ROOT']}/bot{os.environ['TELEGRAM_BOT_TOKEN']}"
histories = {}


async def answer(telegram, model, message):
    chat = message["chat"]["id"]
    history = histories.setdefault(chat, [])
    history.append({"role": "user", "content": message["text"]})
    async with model.messages.stream(
        model="claude-sonnet-5-6", max_tokens=1000, system="." * 6000, messages=history
    ) as s:
        text = await s.get_final_text()
    history.append({"role": "assistant", "content": text})
    await call(telegram, "sendMessage", chat_id=chat, text=text)


async def call(telegram, method, **params):
    async with telegram.post(f"{API}/{method}", json=params) as response:
        return (await response.json())["result"]


async def relay():
    model, offset = anthropic.AsyncAnthropic(http_client=anthropic.DefaultAioHttpClient()), 0
    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as telegram,
        asyncio.TaskGroup() as answers,
    ):
        while True:
            for update in await call(telegram, "getUpdates", offset=offset, timeout=25):
                offset = update["update_id"] + 1
                answers.create_task(answer(telegram, model, update["message"]))


uvloop.run(relay())
