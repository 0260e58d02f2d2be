"""The supplier portal's HTML, in its first design and in its second."""

from html import escape
from urllib.parse import urlencode

WIDGET = """<!doctype html><news-letter></news-letter><script>
customElements.define("news-letter", class extends HTMLElement {
  connectedCallback() {
    const root = this.attachShadow({mode: "closed"});
    root.innerHTML = "<button>Subscribe</button><p></p>";
    root.firstChild.onclick = async () => {
      root.lastChild.textContent = await (await fetch("/news", {method: "POST"})).text();
    };
  }
});
</script>"""

DOCUMENTS = """<form method=post enctype=multipart/form-data>
<input type=file name=file id=file hidden>
<button type=button onclick="file.click()">Choose a file</button> <button>Send</button>
</form>
<p><a href=/catalogue>Full catalogue</a></p>"""


def _document(title, body):
    return f"<!doctype html><meta charset=utf-8><link rel=icon href=data:,><title>{escape(title)}</title>{body}"


def layout(title, body, redesigned):
    links = {"/parts": "Products" if redesigned else "Parts", "/documents": "Documents", "/news": "News"}
    menu = " ".join(f"<a href={path}>{name}</a>" for path, name in {**links, "/account": "Account"}.items())
    main = f"<main><h1>{escape(title)}</h1>{body}</main>"
    return _document(title, f"{main}<footer>{menu}</footer>" if redesigned else f"<nav>{menu}</nav>{main}")


def login(problem=""):
    return _document(
        "Sign in",
        f"""<h1>Supplier portal</h1><p role=alert>{escape(problem)}</p><form method=post action=/login>
        <p><label>User <input name=user></label>
        <p><label for=password>Password</label> <input id=password name=password type=password>
        <p><button>Sign in</button></form>""",
    )


def code(problem=""):
    return _document(
        "Check your mail",
        f"""<h1>We have mailed you a code</h1><p role=alert>{problem}</p><form method=post action=/code>
        <label>Code <input name=code inputmode=numeric></label> <button>Verify</button></form>""",
    )


def search(query, redesigned):
    field = f'name=q value="{escape(query)}"'
    if redesigned:
        return f'<form action=/parts><button>Find</button> <input {field} placeholder="Reference or name"></form>'
    return f"<form action=/parts><label>Part number <input {field}></label> <button>Search</button></form>"


def results(query, rows, number, last, redesigned):
    if redesigned:
        card = "<li><b>{2} EUR</b><div>{1}</div><div>{0}</div><a href=/parts/{0}>See product</a></li>"
        listing = f"<ul>{''.join(card.format(*row) for row in rows)}</ul>"
    else:
        line = "<tr><td>{0}<td>{1}<td>{2} EUR<td><a href=/parts/{0}>Open</a>"
        listing = f"<table><tr><th>Part<th>Name<th>Price<th>{''.join(line.format(*row) for row in rows)}</table>"
    onward = f'<a href="/parts?{urlencode({"q": query, "page": number + 1})}">Next</a>' if number < last else ""
    return search(query, redesigned) + (f"{listing}<p>Page {number} of {last} {onward}" if rows else "<p>No parts.")


def part(number, name, price, redesigned):
    invoice, quantity, order = (
        ("Get the invoice", "Units", "Buy now") if redesigned else ("Download invoice", "Quantity", "Place order")
    )
    return f"""<p>{name}<p>Price: {price} EUR
    <p><a href=/invoices/{number}>{invoice}</a>
    <a href=/invoices/{number}/inline target=_blank>View invoice</a>
    <a href=/invoices/{number}/preview>Preview invoice</a>
    <button onclick="exportInvoice()">Export invoice</button>
    <form method=post action=/statement><button name=part value={number}>Make statement</button></form>
    <form method=post action=/orders><input type=hidden name=part value={number}>
    <label>{quantity} <input name=quantity type=number value=1></label>
    <label>Delivery <select name=delivery><option>Standard<option>Express</select></label>
    <button>{order}</button></form>
    <script>
    async function exportInvoice() {{
      const href = URL.createObjectURL(await (await fetch("/invoices/{number}")).blob());
      Object.assign(document.createElement("a"), {{href, download: "export-{number}.pdf"}}).click();
    }}
    </script>"""


def preview(number):
    source = f"/invoices/{number}/inline"
    return f'<embed title="Invoice" src={source} type=application/pdf><iframe title="Copy" src={source}></iframe>'


def receipt(number, part_number, quantity, delivery, redesigned):
    back = "Keep shopping" if redesigned else "Back to parts"
    return f"<p>Order {number}: {escape(quantity)} of {part_number}, {delivery}.<p><a href=/parts>{back}</a>"


def account(password, token):
    return f"""<p>Your password is <b>{password}</b><p>API token: {token}
    <p><label>Current password <input value="{password}"></label>
    <p><a href=/account/link>Sign-in link</a> <a href=/account/export>Export settings</a>
    <button data-password="{password}" onclick="alert('It is ' + this.dataset.password)">Remind me</button>"""
