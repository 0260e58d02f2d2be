"""A plain turn on each channel, beside a bot that only relays, with a model that answers at once."""

import asyncio
import sys
from pathlib import Path
from statistics import median

from tests.benchmarks.rig import an_office, cpu_s, memory_mib, now, reply_ms
from tests.standins.anthropic import says

CHATS, TURNS_A_CHAT, BURST = 10, 20, 200


async def measure():
    figures = {name: await of_a_bot(name) for name in ("relay", "Telegram", "Slack", "WhatsApp")}
    labels = figures["Telegram"]
    return {label: " · ".join(f"{name} {found[label]:.1f}" for name, found in figures.items()) for label in labels}


async def of_a_bot(name):
    async with an_office() as office:
        adding = {"Slack": office.add_slack, "WhatsApp": office.add_whatsapp}.get(name)
        platform = await adding() if adding else office.telegram
        if adding:
            office.env["TELEGRAM_BOT_TOKEN"] = None
        if name == "WhatsApp":
            platform.webhooks.at_once = 40  # As Meta does. One at a time, no two would share a commit.
        people = [platform.person(34600000000 + n, f"P{n}", "en") for n in range(1 + CHATS + BURST)]
        office.env["RELEVO_MEMBERS"] = ",".join(person.account for person in people)
        office.model.thinking = False
        office.model.always(lambda request: says("Here is the answer."))
        began = now()
        if name == "relay":
            office.process = await office.spawn(
                Path(__file__).with_name("relay.py"), program=sys.executable, log=sys.stderr
            )
        else:
            await office.start()
        await reply_ms(people[0], "hello")
        start_s, cpu = now() - began, cpu_s(office.process)
        memory, latencies = memory_mib(office.process), []
        for person in people[1 : 1 + CHATS] * TURNS_A_CHAT:
            latencies.append(await reply_ms(person, "a question"))
            await asyncio.sleep(0.02)
        cpu, began = cpu_s(office.process) - cpu, now()
        await asyncio.gather(*(reply_ms(person, "a question") for person in people[-BURST:]))
        return {
            "Message to reply, median ms": median(latencies),
            "CPU a turn, ms": 1000 * cpu / len(latencies),
            f"Turns a second, {BURST} chats at once": BURST / (now() - began),
            "Memory after the first reply, MiB": memory,
            "Start to first reply, s": start_s,
            "First request to the model, KB": office.model.requests[0].size / 1000,
        }
