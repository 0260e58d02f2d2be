"""MiniWoB++'s task pages, served as they come but for a seed, more time, and a report of each score."""

import re
from importlib.util import find_spec
from pathlib import Path

from aiohttp import web

from tests.standins.server import Server, changed

HARNESS = """<style>#reward-display, #click-canvas { display: none !important }</style><script>
Math.seedrandom("%d");
core.EPISODE_MAX_TIME = 600000;
{
  const end = core.endEpisode;
  core.endEpisode = (...args) => {
    end(...args);
    fetch("/score" + location.pathname, {method: "POST", body: WOB_RAW_REWARD_GLOBAL});
  };
}
</script>"""


class MiniWob(Server):
    def __init__(self):
        super().__init__()
        # Found, not imported: the package needs libraries that its pages do not.
        self._root = Path(find_spec("miniwob").origin).parent / "html"
        self.scores = []

    def task(self, name, seed):
        return f"{self.url}/miniwob/{name}.html?seed={seed}"

    def describe(self):
        return [f"scores: {self.scores}"]

    async def handle(self, request):
        if request.method == "POST":
            self.scores.append((Path(request.path).stem, float(await request.text())))
            changed()
            return web.Response()
        file = self._root / request.path.lstrip("/")
        if request.path == "/":
            return web.Response(text="MiniWoB++")
        if "seed" not in request.query:
            return web.FileResponse(file, headers={"Cache-Control": "max-age=600"})
        page = re.sub("(?=</head>)", lambda _: HARNESS % int(request.query["seed"]), file.read_text("utf-8"), count=1)
        return web.Response(text=page, content_type="text/html")
