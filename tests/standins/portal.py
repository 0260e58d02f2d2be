"""A supplier's portal, for browser bots to work in."""

import base64
import inspect
import secrets
from html import escape
from urllib.parse import quote

from aiohttp import web

from tests.standins import portal_pages as pages
from tests.standins.server import Hold, Server, changed

USER = "compras"
PASSWORD = "Tr3s&tigres <ñ>/~*x"  # Every encoding spells it differently.
PAGE_ROWS = 10

_KINDS = ("Bearing", "Gasket", "Valve", "Coupling", "Filter")
PARTS = {f"AX-{2200 + n}": (f"{_KINDS[n % 5]} {10 + n} mm", f"{12 + n * 3.35:.2f}") for n in range(35)}
PARTS["AX-2210-B"] = ("Bearing 20 mm, sealed", "61.00")  # A search for AX-2210 finds this too.


def invoice_pdf(part):
    """A real PDF of one page."""
    text = f"BT /F1 18 Tf 72 720 Td (Invoice for {part}: {PARTS[part][1]} EUR) Tj ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources<</Font<</F1 5 0 R>>>>>>",
        f"<</Length {len(text)}>>\nstream\n{text}\nendstream",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 6\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{body}{table}trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n".encode()


class Portal(Server):
    """Everything but `/login` and `/code` is behind the login.

    With `send_code`, a function or coroutine function that is given the code, signing in has a second step.
    Setting `redesigned` renames and moves the controls that come after the login.
    """

    def __init__(self, send_code=None, password=PASSWORD):
        super().__init__()
        self.send_code = send_code
        self.password = password
        self.redesigned = False
        self.prices = {part: price for part, (_, price) in PARTS.items()}
        self.logins = []  # Each (user, password) that was tried.
        self.orders = []  # Each (part, quantity, delivery) that was submitted.
        self.statements = 0  # How many times the form that makes a PDF was sent.
        self.subscriptions = 0  # Clicks on the button in a shadow root in a frame.
        self.uploads = []  # Each (name, bytes).
        self.requests = []
        self._sessions = set()
        self._codes = {}
        self._order_holds = []

    def at(self, name):
        """The same portal under another name, which must end in `localhost`."""
        return self.url.replace("127.0.0.1", name)

    def hold_order(self):
        """Park the answer to the next order, after counting the order."""
        self._order_holds.append(Hold("an order"))
        return self._order_holds[-1]

    def describe(self):
        return [f"orders: {self.orders}", *self.requests[-10:]]

    async def handle(self, request):
        self.requests.append(f"{request.method} {request.path}")
        changed()
        area, _, rest = request.path.strip("/").partition("/")
        if area not in ("login", "code") and request.cookies.get("session") not in self._sessions:
            raise web.HTTPFound("/login")
        handler = getattr(self, f"_{request.method.lower()}_{area or 'home'}", None)
        if handler is None or (area in ("parts", "invoices") and rest and rest.split("/")[0] not in PARTS):
            raise web.HTTPNotFound
        return await handler(request, rest)

    def _page(self, title, body, status=200):
        return web.Response(text=pages.layout(title, body, self.redesigned), content_type="text/html", status=status)

    async def _get_login(self, request, _):
        return web.Response(text=pages.login(), content_type="text/html")

    async def _post_login(self, request, _):
        form = await request.post()
        self.logins.append((form["user"], form["password"]))
        if self.logins[-1] != (USER, self.password):
            problem = f"No account {form['user']} has the password {form['password']}"
            return web.Response(text=pages.login(problem), content_type="text/html", status=401)
        session = secrets.token_hex(8)
        if self.send_code:
            self._codes[session] = f"{secrets.randbelow(900_000) + 100_000}"
            if inspect.isawaitable(sending := self.send_code(self._codes[session])):
                await sending
        else:
            self._sessions.add(session)
        onward = web.HTTPSeeOther("/code" if self.send_code else "/")
        onward.set_cookie("session", session, httponly=True)
        raise onward

    async def _get_code(self, request, _):
        return web.Response(text=pages.code(), content_type="text/html")

    async def _post_code(self, request, _):
        session = request.cookies.get("session")
        if (await request.post())["code"] != self._codes.get(session):
            return web.Response(text=pages.code("That code is wrong."), content_type="text/html", status=401)
        self._sessions.add(session)
        raise web.HTTPSeeOther("/")

    async def _get_home(self, request, _):
        return self._page("Welcome", pages.search("", self.redesigned))

    async def _get_parts(self, request, part):
        if part:
            return self._page(part, pages.part(part, PARTS[part][0], self.prices[part], self.redesigned))
        query, number = request.query.get("q", ""), int(request.query.get("page", 1))
        found = [
            (part, name, self.prices[part])
            for part, (name, _) in PARTS.items()
            if query.lower() in f"{part} {name}".lower()
        ]
        rows, last = found[(number - 1) * PAGE_ROWS : number * PAGE_ROWS], -(-len(found) // PAGE_ROWS)
        return self._page("Parts", pages.results(query, rows, number, last, self.redesigned))

    async def _get_invoices(self, request, rest):
        part, _, way = rest.partition("/")
        if way == "preview":
            return self._page("Preview", pages.preview(part))
        disposition = f'{"inline" if way == "inline" else "attachment"}; filename="invoice-{part}.pdf"'
        headers = {"Content-Disposition": disposition}
        return web.Response(body=invoice_pdf(part), content_type="application/pdf", headers=headers)

    async def _post_statement(self, request, _):
        self.statements += 1
        return web.Response(body=invoice_pdf((await request.post())["part"]), content_type="application/pdf")

    async def _get_catalogue(self, request, _):
        """A file that never ends."""
        response = web.StreamResponse(headers={"Content-Disposition": 'attachment; filename="catalogue.zip"'})
        await response.prepare(request)
        while True:
            await response.write(bytes(65_536))

    async def _post_orders(self, request, _):
        form = await request.post()
        self.orders.append((form["part"], form["quantity"], form["delivery"]))
        changed()
        if self._order_holds:
            await self._order_holds.pop(0).park(request)
        raise web.HTTPSeeOther(f"/orders/{len(self.orders)}")

    async def _get_orders(self, request, number):
        return self._page("Order placed", pages.receipt(number, *self.orders[int(number) - 1], self.redesigned))

    async def _get_account(self, request, page):
        """Pages that are careless with the password."""
        if page == "link":
            raise web.HTTPFound(f"/account?password={quote(self.password)}")
        if page == "export":
            headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(self.password, safe='')}.txt"}
            return web.Response(text=f"password={self.password}", headers=headers)
        token = base64.b64encode(f"{USER}:{self.password}".encode()).decode()
        return self._page(f"Account {self.password}", pages.account(escape(self.password), token))

    async def _get_news(self, request, page):
        if page == "widget":
            return web.Response(text=pages.WIDGET, content_type="text/html")
        return self._page("News", '<iframe title="Newsletter" src="/news/widget"></iframe>')

    async def _post_news(self, request, _):
        self.subscriptions += 1
        return web.Response(text="Subscribed")

    async def _get_documents(self, request, _):
        return self._page("Documents", pages.DOCUMENTS)

    async def _post_documents(self, request, _):
        file = (await request.post())["file"]
        self.uploads.append((file.filename, file.file.read()))
        return self._page("Documents", f"<p>Received {escape(file.filename)}.</p>")
