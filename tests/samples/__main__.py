"""`python -m tests.samples` stores a sample for the newest migration, beside those of earlier ones.

Make one for each release, and never make it again once that release is out: it stands for people's data.
"""

import asyncio
import gzip
import json
import os
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from bot.settings import Settings
from bot.shell.backups import backup
from engine.tools.upkeep.home import CARRIED
from storage.schema import revisions
from tests.office import Office
from tests.samples import making


def _anonymous(item):
    item.uid, item.gid, item.uname, item.gname = 0, 0, "", ""
    return item


async def make(into, scratch):
    async with Office(scratch / "home") as office:
        kept = await making.fill(office)
        async with making.under_way(office):
            await asyncio.to_thread(backup, office.settings, into / "relevo.backup")
            with closing(sqlite3.connect(office.home / "relevo.db")) as database:
                database.execute("VACUUM INTO ?", [str(scratch / "relevo.db")])
        kept |= {"key": making.KEY, "made_at": office.clock.now()}
    with gzip.GzipFile(into / "home.tar.gz", "wb", mtime=0) as file, tarfile.open(fileobj=file, mode="w") as archive:
        for path in (scratch / "relevo.db", *(office.home / folder for folder in CARRIED)):
            archive.add(path, path.name, filter=_anonymous)
    (into / "kept.json").write_text(json.dumps(kept, indent=2) + "\n")


def main():
    for name in list(os.environ):  # Whoever runs this may have real keys set.
        if name.lower() in Settings.model_fields:
            del os.environ[name]
    into = Path(__file__).absolute().with_name(revisions()[-1])
    into.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        asyncio.run(make(into, Path(scratch)))


main()
