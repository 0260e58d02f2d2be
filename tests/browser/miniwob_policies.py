"""A script for each MiniWoB++ task. It is given the text that a model would see, and can only send actions."""

import re
from datetime import datetime
from typing import NamedTuple

POLICIES = {}


class Control(NamedTuple):
    role: str
    name: str
    ref: str


class Player:
    def __init__(self, operator):
        self._operator = operator
        self.task = self.lines[0]
        self.quoted = re.findall(r'"([^"]*)"', self.task)

    @property
    def view(self):
        return self._operator.view

    @property
    def lines(self):
        return self.view.partition("Page: ")[2].splitlines()[1:]

    def find(self, pattern):
        found = re.search(pattern, "\n".join(self.lines))
        assert found, f"No {pattern} in:\n{self.view}"
        return found.groups() if len(found.groups()) > 1 else found[1]

    def all(self, role=None, name=None, after=""):
        text = self.view[self.view.rindex(after) :] if after else self.view
        found = (Control(*one) for one in re.findall(r'(\w+)(?: "([^"]*)")? \[ref=(e\d+)\]', text))
        return [one for one in found if role in (None, one.role) and name in (None, one.name)]

    def one(self, role=None, name=None, after=""):
        found = self.all(role, name, after)
        assert found, f"No {role} {name} in:\n{self.view}"
        return found[0]

    async def do(self, do, control=None, text=None):
        await self._operator.does({"do": do, "ref": control and control.ref, "text": text})

    async def click(self, role=None, name=None, after=""):
        await self.do("click", self.one(role, name, after))

    async def submit(self, *texts):
        """Type in the last fields, and press the last button."""
        fields = [one for one in self.all() if one.role in ("textbox", "spinbutton")]
        for field, text in zip(fields[len(fields) - len(texts) :], texts, strict=True):
            await self.do("type", field, str(text))
        await self.do("click", self.all("button")[-1])

    async def detail(self, control):
        await self.do("view", control)
        return self.view.splitlines()[0].partition(": ")[2]


def solves(*tasks):
    def register(policy):
        POLICIES.update(dict.fromkeys(tasks, policy))
        return policy

    return register


@solves("click-button")
async def _button(p):
    await p.click("button", p.quoted[0])


@solves("click-link")
async def _link(p):
    await p.click("clickable", p.quoted[0])


@solves("click-checkboxes", "click-option")
async def _boxes(p):
    for name in p.find(r"Select (.*) and click Submit").split(", "):
        if name != "nothing":
            await p.click(name=name)
    await p.submit()


@solves("choose-list", "click-scroll-list")
async def _list(p):
    await p.do("select", p.one(), p.find(r"Select (.*) from the").replace(", ", "\n"))
    await p.submit()


@solves("click-dialog-2")
async def _dialog(p):
    await p.click("button", p.quoted[0].replace("x", "Close"), after="[dialog]")


@solves("click-tab-2", "click-collapsible-2")
async def _tabs(p):
    for tab in p.all("tab"):
        if not p.all("clickable", p.quoted[0]):
            await p.do("click", tab)
    await p.click("clickable", p.quoted[0])


@solves("click-menu")
async def _menu(p):
    *path, last = p.find(r"Select (.*)").split(">")
    for name in path:
        await p.do("hover", p.one("menuitem", name))
    await p.click("menuitem", last)


@solves("enter-text-2")
async def _case(p):
    await p.submit(p.quoted[0].upper() if "upper" in p.task else p.quoted[0].lower())


@solves("enter-date")
async def _date(p):
    month, day, year = p.find(r"(\d\d)/(\d\d)/(\d{4})")
    await p.submit(f"{year}-{month}-{day}")


@solves("enter-time")
async def _time(p):
    await p.submit(datetime.strptime(p.find(r"Enter (.*M) as") + "Z", "%I:%M %p%z").strftime("%H:%M"))


@solves("enter-password")
async def _password(p):
    await p.submit(p.quoted[0], p.quoted[0])


@solves("login-user")
async def _login(p):
    await p.submit(*p.quoted)


@solves("focus-text-2")
async def _focus(p):
    await p.do("click", p.all("textbox")[int(p.find(r"the (\d)")) - 1])


@solves("read-table-2")
async def _table(p):
    rows = dict(line.split("|") for line in p.lines if "|" in line)
    await p.submit(*(rows[line[:-1]] for line in p.lines if line.endswith(":")))


@solves("scroll-text")
async def _long_text(p):
    words = re.findall(r"\w+", await p.detail(p.one("textbox")))
    await p.submit(words[-1 if "last" in p.task else 0])


@solves("simple-arithmetic")
async def _sum(p):
    a, sign, b = p.find(r"(-?\d+) ([-+x]) (-?\d+) =")
    await p.submit({"+": int(a) + int(b), "-": int(a) - int(b), "x": int(a) * int(b)}[sign])


@solves("search-engine")
async def _search(p):
    page, place = divmod(int(p.find(r"the (\d+)\w\w search")) - 1, 3)
    await p.submit(p.quoted[0])
    if page:
        await p.click("link", str(page + 1))
    await p.do("click", p.all("link")[place])


@solves("email-inbox-delete", "email-inbox-important")
async def _mark_mail(p):
    sender = p.find(r"by (\w+)")
    await p.click("clickable", "trash" if "trash" in p.task else "star", after=f"\n{sender}\n")


@solves("email-inbox-reply")
async def _reply(p):
    sender = p.find(r"by (\w+)")
    await p.do("click", Control("clickable", "", p.find(rf"\[ref=(e\d+)\]\n{sender}\n")))
    await p.click(name="Reply")
    await p.do("type", p.one("textbox"), p.quoted[0])
    await p.click(name="send-reply")


@solves("navigate-tree")
async def _tree(p):
    while not p.all(name=p.quoted[0]):
        await p.do("click", next(one for one in p.all() if "expandable" in one.name.lower()))
    await p.click(name=p.quoted[0])


@solves("use-autocomplete")
async def _suggestions(p):
    start, end = [*p.quoted, ""][:2]
    await p.do("type", p.one("textbox"), start)
    await p.do("click", next(one for one in p.all() if one.name.startswith(start) and one.name.endswith(end)))
    await p.submit()


@solves("use-slider")
async def _slider(p):
    gap = int(p.find(r"Select (-?\d+)")) - int(p.find(r"\n(-?\d+)\n"))
    for _ in range(abs(gap)):
        await p.do("press", p.one("clickable"), "ArrowRight" if gap > 0 else "ArrowLeft")
    await p.submit()


@solves("choose-date-easy")
async def _calendar(p):
    day = int(p.find(r"\d\d/(\d\d)/"))
    await p.click("textbox")
    await p.click("link", str(day))
    await p.submit()


@solves("drag-box")
async def _drag(p):
    await p.do("drag", p.one(name="s"), p.one(name="L").ref)
    await p.submit()


@solves("ascending-numbers")
async def _numbers(p):
    first, *rest = sorted(p.all("clickable"), key=lambda one: int(one.name))
    others = [one for one in p.all("clickable") if one != first]
    await p.do("click", first)  # The other numbers turn into blank squares.
    for number in rest:
        await p.do("click", p.all("clickable")[others.index(number)])
        others.remove(number)


@solves("odd-or-even")
async def _parity(p):
    for odd, number, even in re.findall(r"(e\d+)\]\n(-?\d+)\n.*?(e\d+)\]", p.view):
        await p.do("click", Control("button", "", odd if int(number) % 2 else even))
    await p.submit()


@solves("phone-book")
async def _contacts(p):
    name, detail = p.find(r"Find (\w+) .* their (\w+)")
    while f"# {name}" not in p.lines:
        await p.click("link", ">")
    await p.click("clickable", after=f"{detail.title()}:")


@solves("multi-orderings")
async def _form(p):
    values = p.find(r"for (.*) movies directed by (.*) from year (\d+)")
    for label, value in zip(("Genre", "Director", "Year"), values, strict=True):
        await p.do("type", p.one("textbox", after=f"{label}|"), value)
    await p.click(name="Submit")


@solves("terminal")
async def _terminal(p):
    async def run(command):
        await p.do("type", text=command)
        await p.do("press", text="Enter")

    ending = re.search(r"extension (\.\S+)", p.task)
    await run("ls")
    files = p.find(r"\$ ls\n(.*)").split()
    await run("rm " + next(file for file in files if (file.endswith(ending[1]) if ending else "." not in file)))


@solves("click-color")
async def _colour(p):
    colour = p.find(r'(\w+)(?:" \[ref=e\d+\])? colored box')
    await p.do("click", [one for one in p.all() if one.name.endswith(f" {colour}")][-1])


@solves("grid-coordinate")
async def _grid(p):
    point = p.find(r"coordinate (\(.*\))")
    await p.do("click", next(one for one in p.all() if one.name.startswith(point)))
