"""Answers the requests of Model Explorer's web app.

The host's own server lets anyone in, deletes any folder that a request names, and calls out for a version check.
So this one takes only its web app and its extensions. It has no code that deletes.
"""

from __future__ import annotations

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import orjson
from flask import Flask, Response, request, send_from_directory
from flask.typing import ResponseReturnValue
from model_explorer.extension_manager import ExtensionManager

from vgf_adapter.api.viewing import ViewedModels
from vgf_adapter.builder.host_text import popup_text
from vgf_adapter.cli.server.access import Access, is_from_another_page
from vgf_adapter.cli.server.first_page import first_page, model_url, preloaded_maps, returning_page
from vgf_adapter.export.html.assets import web_app_folder
from vgf_adapter.main import ADAPTER_ID, VIEWED_MODELS, preview_limit
from vgf_adapter.support.own_process import say

_POLL_SECONDS = 0.5
_NO_NEW_VERSION = dict.fromkeys(("version", "runningVersion", "releaseUrl", "desktopAppUrl"), "")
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
    app.get("/api/v1/load_node_data")(routes.heat_map)
    app.get("/api/v1/notify_user_provided_model_path")(routes.acknowledge)
    app.get("/api/v1/read_text_file")(routes.text_file)
    app.get("/api/v1/send_command")(routes.command_in_address)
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
        return send_from_directory(web_app_folder(), name)

    def version(self) -> ResponseReturnValue:
        """The host would ask a package index."""
        return _NO_NEW_VERSION

    def acknowledge(self) -> ResponseReturnValue:
        """For a request that needs nothing done."""
        return {"status": "ok"}

    def extensions(self) -> ResponseReturnValue:
        """Ours, and the host's own adapters."""
        return _json(self._host.get_extensions_metadata())

    def heat_map(self) -> ResponseReturnValue:
        """One of the maps that the first page named."""
        maps, index = preloaded_maps(self._models.snapshots()), request.args.get("node_data_index", -1, type=int)
        if not 0 <= index < len(maps):
            return {"error": "the model has changed; reload the page"}
        return {"content": orjson.dumps(maps[index].data).decode()}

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
        shown = [snapshot.version for snapshot in self._models.snapshots()]

        def events() -> Iterator[str]:
            previous = shown
            while (current := self._models.versions()) == shown or current != previous:
                previous = current
                # Only writing tells us that the page has gone.
                yield ": heartbeat\n\n"
                time.sleep(_POLL_SECONDS)
            yield f"data: {json.dumps({'name': 'refreshPage', 'url': ''})}\n\n"

        return Response(events(), mimetype="text/event-stream")

    def _command(self, text: str) -> ResponseReturnValue:
        try:
            command = json.loads(text)
            path = self._paths.get(command.get("modelPath"))
            if path is not None and command["extensionId"] == ADAPTER_ID:
                return self._served_graphs(path, command.get("settings", {}))
            return _json(self._host.run_cmd(command))
        # Other people's extensions can raise anything, and the web app expects it as an answer.
        except Exception as error:
            return {"error": f"{type(error).__name__}: {error}"}

    def _served_graphs(self, path: str, settings: dict[str, Any]) -> ResponseReturnValue:
        snapshots = self._models.refresh(preview_limit(settings))
        snapshot = next(each for each in snapshots if each.path == path)
        if snapshot.error is not None:
            return {"error": popup_text(snapshot.error)}
        return Response(b'{"graphCollections":[%b]}' % snapshot.graph_json, mimetype="application/json")


def _json(content: object) -> Response:
    """Flask's own would sort the keys, and the host shows attributes in their order."""
    return Response(json.dumps(content), mimetype="application/json")
