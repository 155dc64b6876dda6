"""Answers the requests of Model Explorer's web app.

The host's own server lets anyone in, deletes any folder that a request names, and calls out for a version check.
So this one takes only its web app and its extensions. It has no code that deletes.
"""

from __future__ import annotations

import json
import mimetypes
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import orjson
from flask import Flask, Response, abort, request, send_from_directory
from flask.typing import ResponseReturnValue
from model_explorer.extension_manager import ExtensionManager

from vgf_adapter.api.viewing import ViewedModels
from vgf_adapter.builder.host_text import popup_text
from vgf_adapter.cli.server.access import Access, is_from_another_page
from vgf_adapter.cli.server.first_page import first_page, model_url, returning_page
from vgf_adapter.export.html.assets import web_app_folder
from vgf_adapter.main import ADAPTER_ID, VIEWED_MODELS, preview_limit
from vgf_adapter.support.own_process import say

_POLL_SECONDS = 0.5
_NO_NEW_VERSION = dict.fromkeys(("version", "runningVersion", "releaseUrl", "desktopAppUrl"), "")
# Python's own table. The system's can be wrong: Windows often calls a script plain text, and a browser then refuses it.
_MEDIA_TYPES = mimetypes.MimeTypes()
_REFUSAL = "Open the address that `vgf-adapter view` printed, with its token.\n"


def make_app(models: ViewedModels, access: Access, uploads: Path) -> Flask:
    """`uploads` is a folder of the server's own."""
    app = Flask(__name__, static_folder=None)
    routes = _Routes(models, uploads, access.token)

    @app.before_request
    def refuse_strangers() -> Response | None:
        # The web app's files are the same for everyone, and a browser asks for a script or a worker with no token.
        if request.endpoint == "asset" or access.admits(request):
            return None
        # The address bar has no token, so this is how a reload arrives. Another page must not choose what we open.
        if request.endpoint == "page" and "token" not in request.args and not is_from_another_page(request):
            return Response(returning_page(_REFUSAL), 403, mimetype="text/html")
        return Response(_REFUSAL, 403, mimetype="text/plain")

    @app.after_request
    def finish(response: Response) -> Response:
        response.headers["Cache-Control"] = "private, no-cache" if request.endpoint == "asset" else "no-store"
        response.headers["Referrer-Policy"] = "no-referrer"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    app.get("/")(routes.page)
    app.get("/index.html")(routes.page)
    app.get("/api/v1/check_new_version")(routes.version)
    app.get("/api/v1/get_extensions")(routes.extensions)
    app.get("/api/v1/notify_user_provided_model_path")(routes.acknowledge)
    app.get("/api/v1/read_text_file")(routes.text_file)
    app.get("/api/v1/send_command")(routes.command_in_address)
    app.get("/api/v1/viewing")(routes.viewing)
    app.post("/apipost/v1/send_command")(routes.command_in_body)
    app.post("/apipost/v1/upload")(routes.upload)
    app.get("/apistream/server_director")(routes.changes)
    app.get("/<path:name>")(routes.asset)
    return app


class _Routes:
    def __init__(self, models: ViewedModels, uploads: Path, token: str) -> None:
        self._models = models
        self._token = token
        self._uploads = uploads
        self._paths = {model_url(path): path for path in models.qualifiers}
        VIEWED_MODELS.update({url: (path, models.reading) for url, path in self._paths.items()})
        self._host = ExtensionManager(["vgf_adapter"])
        self._host.load_extensions()

    def page(self) -> ResponseReturnValue:
        """The first page, for the files as they are now."""
        return first_page(self._models.refresh(), self._models.qualifiers, self._token)

    def asset(self, name: str) -> ResponseReturnValue:
        """A script, a font or an image of the web app."""
        return send_from_directory(web_app_folder(), name, mimetype=_MEDIA_TYPES.guess_type(name)[0])

    def version(self) -> ResponseReturnValue:
        """The host would ask a package index."""
        return _NO_NEW_VERSION

    def acknowledge(self) -> ResponseReturnValue:
        """For a request that needs nothing done."""
        return {"status": "ok"}

    def extensions(self) -> ResponseReturnValue:
        """Ours first, as the web app gives a file to the first adapter that claims its extension."""
        return _json(sorted(self._host.get_extensions_metadata(), key=lambda each: each["id"] != ADAPTER_ID))

    def viewing(self) -> ResponseReturnValue:
        """What `start.js` needs to know of a model whose graphs have been sent."""
        snapshot = self._models.last_read(self._path(request.args["path"])) or abort(404)
        content = {
            "graphIds": snapshot.graph_ids,
            "firstGraph": snapshot.first_graph,
            "heatMaps": snapshot.heat_maps,
            "svgText": snapshot.needs_svg_text,
        }
        return Response(orjson.dumps(content), mimetype="application/json")

    def text_file(self) -> ResponseReturnValue:
        """A graph or per-node data in JSON, whose path the user has typed."""
        try:
            return {"content": Path(request.args["path"]).expanduser().read_text(encoding="utf-8")}
        except (OSError, ValueError, RuntimeError) as error:
            return {"error": str(error)}

    def upload(self) -> ResponseReturnValue:
        """Keeps a file until the server stops."""
        file = request.files["file"]
        # This takes off folders and drives, with either kind of slash.
        name = PureWindowsPath(file.filename or "").name.rstrip(". ") or "model"
        try:
            path = Path(tempfile.mkdtemp(dir=self._uploads), name)
            file.save(path)
        except OSError as error:
            message = f"an upload cannot be kept in the temporary folder ({error.strerror})"
            say(f"error: {message}")
            return Response(message, 507, mimetype="text/plain")
        return {"path": str(path)}

    def command_in_address(self) -> ResponseReturnValue:
        """Runs an extension."""
        return self._command(request.args.get("json", "{}"))

    def command_in_body(self) -> ResponseReturnValue:
        """Runs an extension."""
        return self._command(request.get_data(as_text=True))

    def changes(self) -> ResponseReturnValue:
        """A stream that has the page reload once a file has changed, and has then stopped changing."""
        shown = self._models.versions_read()

        def events() -> Iterator[str]:
            previous = None
            while True:
                current = self._models.versions_on_disk()
                # The user may have added a model since.
                for path, version in self._models.versions_read().items():
                    shown.setdefault(path, version)
                if current == previous and not current.items() <= shown.items():
                    break
                previous = current
                # Only writing tells us that the page has gone.
                yield ": heartbeat\n\n"
                time.sleep(_POLL_SECONDS)
            yield f"data: {json.dumps({'name': 'refreshPage', 'url': ''})}\n\n"

        return Response(events(), mimetype="text/event-stream")

    def _command(self, text: str) -> ResponseReturnValue:
        try:
            command = json.loads(text)
            if command["extensionId"] == ADAPTER_ID:
                return self._graphs(command["modelPath"], command.get("settings", {}))
            return _json(self._host.run_cmd(command))
        # Other people's extensions can raise anything, and the web app expects it as an answer.
        except Exception as error:
            return {"error": f"{type(error).__name__}: {error}"}

    def _path(self, url: str) -> str:
        """A model of the command line has the path that was typed there."""
        return self._paths.get(url) or str(Path(url).expanduser().absolute())

    def _graphs(self, url: str, settings: dict[str, Any]) -> ResponseReturnValue:
        path = self._path(url)
        snapshot = self._models.read(path, preview_limit(settings))
        if snapshot.error is not None:
            # An upload lies in a temporary folder, whose name means nothing to the user.
            is_upload = Path(path).is_relative_to(self._uploads)
            return {"error": popup_text(snapshot.error.replace(path, Path(path).name) if is_upload else snapshot.error)}
        return Response(b'{"graphCollections":[%b]}' % snapshot.graph_json, mimetype="application/json")


def _json(content: object) -> Response:
    """Flask's own would sort the keys, and the host shows attributes in their order."""
    return Response(json.dumps(content), mimetype="application/json")
