"""A carrier that only notes what it was given."""

from engine.kernel import outbox
from tests.office import eventually


class Wire:
    def __init__(self, **faults):
        self.sent, self.faults = [], faults

    def prepare(self, tx, notice):
        async def send():
            if self.faults.get(notice.kind):
                raise self.faults[notice.kind].pop()
            self.sent.append((notice.kind, notice.folded) if notice.folded else notice.kind)
            return lambda tx: outbox.delivered(tx, notice)

        return send

    async def carried(self, count):
        async def look():
            return len(self.sent) >= count

        await eventually(look, f"{count} notices")
        return self.sent


async def post(kernel, *kinds, to="wire:a", **options):
    await kernel.write(lambda tx: [outbox.post(tx, to, kind, {}, **options) for kind in kinds])
