"""What becomes of a well-formed message: shown, refused at once, or accepted and failed later."""

from tests.standins import whatsapp_rules as rules
from tests.standins.whatsapp_people import new_message_id
from tests.standins.whatsapp_rules import Malformed, Refused
from tests.standins.whatsapp_screen import File, Shown

FIRST_MEDIA_ID = 1003383421387000
WINDOW_CLOSED = (131047, "Re-engagement message")
UNDELIVERABLE = (131026, "Message undeliverable")


class Messages:
    def __init__(self, whatsapp):
        self.whatsapp = whatsapp
        self.files = {}  # Each with its media type, by media id.

    def keep(self, name, data, media_type):
        media_id = str(FIRST_MEDIA_ID + len(self.files))
        self.files[media_id] = (File(name, data), media_type)
        return media_id

    def upload(self, params):
        return {"id": self.keep(params["name"], params["data"], params["media_type"])}

    def mark_read(self, params):
        for person in self.whatsapp.people.values():
            if params["message_id"] in person.said:
                if "typing_indicator" in params:
                    person.typing.append(params["message_id"])
                return {"success": True}
        raise Malformed("Only a message that we received can be marked as read")

    def send(self, params):
        whatsapp, target = self.whatsapp, params.get("to") or params["recipient"]
        person = whatsapp.people.get(target.removeprefix("+"))
        shown = self._shown(params)
        if failure := self._failure(person, shown):
            whatsapp.refusals.append(f"later: {failure}")
            error = {"code": failure.code, "title": failure.message, "error_data": {"details": failure.message}}
            self._tell(target, person, shown, status="failed", errors=[error | {"message": failure.message}])
        else:
            person.shown.append(shown)
            person.unread.append(shown)
            if whatsapp.receipts:
                self._tell(target, person, shown, status="delivered")
        contact = {"input": target, "wa_id" if "to" in params else "user_id": target.removeprefix("+")}
        return {"messaging_product": "whatsapp", "contacts": [contact], "messages": [{"id": shown.id}]}

    def _failure(self, person, shown):
        """What will come later as a status. What is refused at once is raised."""
        if injected := self.whatsapp.spring("later", ("send", shown.params)):
            return injected
        if person is None or not person.reachable:
            return Refused(*UNDELIVERABLE)
        if shown.kind != "template" and not person.window_is_open:
            if self.whatsapp.refuses_later:
                return Refused(*WINDOW_CLOSED)
            raise Refused(*WINDOW_CLOSED)
        if shown.kind == "image" and not _is_a_photo(shown.file.data):
            return Refused(131053, "Media upload error")
        return None

    def _shown(self, params):
        kind, message_id = params["type"], new_message_id()
        content = params[kind]
        if kind == "text":
            return Shown(message_id, params, content["body"])
        if kind == "interactive":
            return Shown(message_id, params, content["body"]["text"], rules.choices_in(content))
        if kind == "template":
            return Shown(message_id, params, *self._filled(content))
        if content.get("id") not in self.files:
            raise Malformed("No such media id")
        file, _ = self.files[content["id"]]
        name = content.get("filename", "Untitled") if kind == "document" else file.name
        return Shown(message_id, params, content.get("caption", ""), file=File(name, file.data))

    def _filled(self, template):
        approved = self.whatsapp.templates.get((template["name"], template["language"]["code"]))
        if approved is None:
            raise Refused(132001, "Template name does not exist in the translation", 404)
        body, button = approved
        bodies = [each for each in template.get("components", ()) if each["type"] == "body"]
        values = [parameter["text"] for each in bodies for parameter in each["parameters"]]
        if len(values) != body.count("{{"):
            raise Refused(132000, "Number of parameters does not match the expected number of params")
        for number, value in enumerate(values, 1):
            body = body.replace(f"{{{{{number}}}}}", value)
        if rules.units(body) > 1024:
            raise Malformed("Translated text too long", 132005)
        return body, [{"title": button}]

    def _tell(self, target, person, shown, **outcome):
        status = {"id": shown.id, "timestamp": str(int(self.whatsapp.now())), **outcome}
        if "to" in shown.params:
            status["recipient_id"] = target.removeprefix("+")
        if person:
            status["recipient_user_id"] = person.user_id
        if shown.key is not None:
            status["biz_opaque_callback_data"] = shown.key
        self.whatsapp.push(({"contacts": [person.contact]} if person else {}) | {"statuses": [status]})


def _is_a_photo(data):
    """A JPEG, or a PNG in 8-bit RGB or RGBA."""
    return data.startswith(b"\xff\xd8") or (data[1:4] == b"PNG" and data[24] == 8 and data[25] in (2, 6))
