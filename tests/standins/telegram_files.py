"""The files that Telegram keeps, whoever uploaded them."""

from pathlib import PurePosixPath

from tests.standins.telegram_rules import Malformed, Refused

MAX_DOWNLOAD_BYTES = 20 * 1024 * 1024


class Files:
    def __init__(self):
        self._by_id = {}
        self._by_path = {}  # Only those that getFile has made ready.

    def attach(self, kind, file, media_type):
        """Keep a file, and return the part of a message that describes it."""
        match kind:
            case "photo":
                # Smallest first. Only the last has the real bytes, so that picking the wrong size shows.
                thumbnail = self._keep(file._replace(data=b"thumbnail")) | {"width": 90, "height": 60}
                return {"photo": [thumbnail, self._keep(file) | {"width": 1280, "height": 853}]}
            case "voice":
                return {"voice": self._keep(file) | {"duration": 3, "mime_type": media_type}}
            case _:
                return {"document": self._keep(file) | {"file_name": file.name, "mime_type": media_type}}

    def find(self, file_id):
        if file_id not in self._by_id:
            raise Malformed("invalid file_id")
        return self._by_id[file_id]

    def prepare(self, params):
        file_id = params["file_id"]
        file = self.find(file_id)
        if len(file.data) > MAX_DOWNLOAD_BYTES:
            raise Refused(400, "Bad Request: file is too big")
        path = f"documents/{file_id}{PurePosixPath(file.name).suffix}"
        self._by_path[path] = file
        return self._describe(file_id) | {"file_path": path}

    def download(self, params):
        if params["file_path"] not in self._by_path:
            raise Refused(404, "Not Found")
        return self._by_path[params["file_path"]].data

    def _keep(self, file):
        file_id = f"file_{len(self._by_id)}"
        self._by_id[file_id] = file
        return self._describe(file_id)

    def _describe(self, file_id):
        size = len(self._by_id[file_id].data)
        return {"file_id": file_id, "file_unique_id": f"unique_{file_id}", "file_size": size}
