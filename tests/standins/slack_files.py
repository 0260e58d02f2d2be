"""Files: those that people attach, and the three steps of an upload."""

from aiohttp import web

from tests.standins.slack_chats import File
from tests.standins.slack_rules import Refused, require


class Files:
    def __init__(self, slack):
        self.slack = slack
        self.raw = {}  # By id, as `files.info` gives them.
        self.data = {}
        self.redirects = {}  # By id, where its download sends the client instead.
        self.share_lag = 0  # How many times `files.info` does not yet show where an upload was posted.

    def attach(self, name, data, media_type, **more):
        file_id = f"F{len(self.raw) + 1:08}"
        url = f"{self.slack.url}/files-pri/{file_id}"
        self.data[file_id] = data
        self.raw[file_id] = {
            "id": file_id,
            "name": name,
            "mimetype": media_type,
            "size": len(data),
            "url_private": url,
            "url_private_download": url,
            **more,
        }
        return self.raw[file_id]

    def info(self, params):
        if params["file"] not in self.raw:
            raise Refused("file_not_found")
        self.share_lag -= 1
        return {"file": self.raw[params["file"]] | ({"shares": {}} if self.share_lag >= 0 else {})}

    def download(self, params):
        file_id = params["file"]
        if not params["authorized"]:
            return web.Response(text="<html>Sign in to Slack</html>", content_type="text/html")
        if file_id in self.redirects:
            return web.Response(status=302, headers={"Location": self.redirects[file_id]})
        if file_id not in self.data:
            return web.Response(status=404)
        return web.Response(body=self.data[file_id], content_type=self.raw[file_id]["mimetype"])

    def begin_upload(self, params):
        require(int(params["length"]) > 0, "length must be more than 0", "invalid_arguments")
        file = self.attach(params["filename"], b"", "application/octet-stream", size=int(params["length"]))
        return {"file_id": file["id"], "upload_url": f"{self.slack.url}/upload/{file['id']}"}

    def receive(self, params):
        self.data[params["file"]] = params["data"]
        return web.Response(text=f"OK - {len(params['data'])}")

    def complete_upload(self, params):
        (file_id,) = (each["id"] for each in params["files"])
        raw, data = self.raw[file_id], self.data[file_id]
        require(len(data) == raw["size"] and "shares" not in raw, "not uploaded, or done already", "file_not_found")
        place = self.slack.messages.place(params | {"channel": params["channel_id"]})
        content = {"subtype": "file_share", "text": "", "blocks": params.get("blocks", []), "files": [dict(raw)]}
        shown = self.slack.messages.show(place, content, params, File(raw["name"], data))
        raw["shares"] = {"public" if place.chat.kind == "channel" else "private": {place.chat.id: [{"ts": shown.id}]}}
        return {"files": [{"id": file_id, "title": raw["name"]}]}
