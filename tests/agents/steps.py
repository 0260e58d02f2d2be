"""What these tests do again and again."""

import io
import zipfile

from tests.standins.anthropic import calls, says

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


async def reply_to(office, person, text, **where):
    """The last thing that they are shown after saying this."""
    await person.says(text, **where)
    return await last_shown(office, where.get("in_", person.chat))


async def last_shown(office, place):
    await office.quiet()
    place.unread.clear()
    return place.shown[-1]


async def agent_calls(office, person, verb, /, in_=None, **args):
    """Have the agent that answers them make this call, and return what it is told."""
    office.model.will(calls(verb, **args), says("Done."))
    await person.says("@relevo_bot go on", in_=in_)
    await office.quiet()
    return office.model.requests[-1].last


async def api_for(office, person, scopes=None):
    """Calls verbs over HTTP with a key of theirs, and returns the status and the body."""
    key = (await office.do("keys.create", by=person, name="test", scopes=scopes))["key"]

    async def call(verb, /, **args):
        async with office.http.post(f"/v1/verbs/{verb}", json=args, headers={"X-API-Key": key}) as response:
            return response.status, await response.json()

    return call


def system_of(request):
    return request.body["system"][0]["text"]


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def docx(heading, text):
    # Word cuts a paragraph into runs wherever it likes, also inside a word.
    runs = "".join(f'<w:r><w:t xml:space="preserve">{text[at : at + 7]}</w:t></w:r>' for at in range(0, len(text), 7))
    title = f'<w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr><w:r><w:t>{heading}</w:t></w:r></w:p>'
    return zipped(
        {
            "[Content_Types].xml": '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"/>',
            "word/document.xml": f'<w:document xmlns:w="{WORD}"><w:body>{title}<w:p>{runs}</w:p></w:body></w:document>',
        }
    )
