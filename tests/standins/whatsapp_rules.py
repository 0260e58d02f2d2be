"""What the Cloud API refuses: by Meta's own schemas, then by the limits that those leave out."""

import json
import re
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

OPENAPI = Path(__file__).with_name("whatsapp_openapi")
SCHEMAS = json.loads((OPENAPI / "schemas.json").read_text(encoding="utf-8"))
KINDS = {kind: f"{kind.title()}Message" for kind in ("text", "image", "document", "interactive", "template")}
USER_ID = re.compile(r"[A-Z]{2}\.[A-Za-z0-9.]{1,128}")

MEGABYTE = 2**20
OFFICE = "application/vnd.openxmlformats-officedocument"
MAX_BYTES_BY_TYPE = {
    **dict.fromkeys(["image/jpeg", "image/png"], 5 * MEGABYTE),
    "image/webp": MEGABYTE // 2,
    **dict.fromkeys(["audio/aac", "audio/amr", "audio/mp4", "audio/mpeg", "audio/ogg"], 16 * MEGABYTE),
    **dict.fromkeys(["video/mp4", "video/3gpp"], 16 * MEGABYTE),
    **dict.fromkeys(["text/plain", "application/pdf", "application/msword"], 100 * MEGABYTE),
    **dict.fromkeys(["application/vnd.ms-excel", "application/vnd.ms-powerpoint"], 100 * MEGABYTE),
    f"{OFFICE}.wordprocessingml.document": 100 * MEGABYTE,
    f"{OFFICE}.spreadsheetml.sheet": 100 * MEGABYTE,
    f"{OFFICE}.presentationml.presentation": 100 * MEGABYTE,
}


class Refused(Exception):
    """An error that a correct client can meet too. With no code, it is a proxy's page."""

    def __init__(self, code, message, status=400, subcode=None, retry_after=None):
        super().__init__(f"(#{code}) {message}")
        self.code, self.message, self.status = code, message, status
        self.subcode, self.retry_after = subcode, retry_after

    @property
    def body(self):
        error = {"message": str(self), "type": "OAuthException", "code": self.code, "fbtrace_id": "AStandIn"}
        return {"error": error | ({"error_subcode": self.subcode} if self.subcode else {})}


class Malformed(Refused):
    """A request that no correct client sends."""

    def __init__(self, message, code=100):
        super().__init__(code, message)


def units(text):
    return len(text.encode("utf-16-le")) // 2


def conform(value, name, half=None):
    """Check against one of Meta's schemas, or against one half of its `allOf`."""
    if error := best_match(_validator(name, half).iter_errors(value)):
        raise Malformed(f"{name} at {error.json_path}: {error.message[-300:]}")


def check_message(params):
    _require(params.get("messaging_product") == "whatsapp", "messaging_product must be whatsapp")
    _require(params.get("type") in KINDS, f"unknown type {params.get('type')!r}")
    message = dict(params)

    # Meta's file has neither of these two fields.
    _fits(message.pop("biz_opaque_callback_data", "-"), 512, "biz_opaque_callback_data")
    if "recipient" in message:
        _require("to" not in message, "to would win over recipient")
        message["to"] = message.pop("recipient")
        _require(USER_ID.fullmatch(str(message["to"])), "recipient must be a business-scoped user id")
    else:
        _require(re.fullmatch(r"\+?\d+", str(message.get("to"))), "to must be a phone number")

    # Each kind is `allOf` the common fields and a half that forbids any field but its own, which nothing can
    # satisfy. So each half is given its own fields, and an unknown one is still refused.
    common = SCHEMAS["BaseMessageProperties"]["properties"]
    kind = message["type"]
    conform({name: value for name, value in message.items() if name in common}, KINDS[kind], half=0)
    conform({name: value for name, value in message.items() if name not in common}, KINDS[kind], half=1)
    LIMITS[kind](message[kind])


def check_receipt(params):
    conform(params, "MarkMessageRequestPayload")
    _require(params["status"] == "read", "status must be read")
    _require(params.get("typing_indicator", {"type": "text"}) == {"type": "text"}, "unknown typing_indicator")


def check_upload(params):
    _require(params.get("messaging_product") == "whatsapp", "messaging_product must be whatsapp")
    _require(params.get("data"), "file is required")
    most = MAX_BYTES_BY_TYPE.get(params["media_type"])
    _require(most, f"Param file must be a file with one of the following types: {', '.join(MAX_BYTES_BY_TYPE)}")
    _require(params.get("type") == params["media_type"], "type must be that of the file")
    _require(len(params["data"]) <= most, "File Too Large")


@cache
def _validator(name, half):
    schema = SCHEMAS[name] if half is None else SCHEMAS[name]["allOf"][half]
    return Draft202012Validator({**schema, "components": {"schemas": SCHEMAS}})


def _require(condition, message):
    if not condition:
        raise Malformed(message)


def _fits(text, most, what):
    _require(isinstance(text, str) and text.strip(), f"{what} must not be blank")
    _require(units(text) <= most, f"{what} must be at most {most} characters long")


def _unique(items, field):
    _require(len({item[field] for item in items}) == len(items), f"Duplicate {field}")


def _text(text):
    _fits(text.get("body"), 4096, "text.body")


def _media(media):
    _fits(media.get("caption", "-"), 1024, "caption")
    _fits(media.get("filename", "-"), 240, "filename")


def _interactive(interactive):
    _fits(interactive.get("body", {}).get("text"), 1024, "body.text")
    action = interactive["action"]
    _require(
        action.get({"button": "buttons", "list": "sections"}.get(interactive["type"])), "action is of another type"
    )
    choices = choices_in(interactive)
    _unique(choices, "id")
    if interactive["type"] == "button":
        _unique(choices, "title")
    else:
        _fits(action["button"], 20, "action.button")
        _require(1 <= len(choices) <= 10, "a list has from 1 to 10 rows in all")
    for choice in choices:
        _fits(choice["title"], 20 if interactive["type"] == "button" else 24, "title")
        _fits(choice.get("description", "-"), 72, "description")


def choices_in(interactive):
    action = interactive["action"]
    rows = [row for section in action.get("sections", ()) for row in section.get("rows", ())]
    return rows + [button["reply"] for button in action.get("buttons", ())]


def _template(template):
    # JSON Schema does not follow a `discriminator`.
    for component in template.get("components", ()):
        conform(component, f"{component['type'].title()}Component")
        for parameter in component.get("parameters", ()) if component["type"] == "body" else ():
            conform(parameter, "TextParameter")
            _fits(parameter["text"], 1024, "parameter")
            if re.search(r"[\n\t]| {5}", parameter["text"]):
                raise Malformed("Param text cannot have new-line/tab characters or more than 4 spaces", 132018)


LIMITS = {"text": _text, "image": _media, "document": _media, "interactive": _interactive, "template": _template}
CHECKS = {"send": check_message, "typing": check_receipt, "upload": check_upload}
