"""Starts the server on loopback, prints its address, and opens a browser."""

from __future__ import annotations

import contextlib
import logging
import os
import socket
import threading
import webbrowser
from pathlib import Path

from vgf_adapter.api.viewing import ViewedModels
from vgf_adapter.errors import ToolError, UsageError
from vgf_adapter.support.own_process import resume_collector, say

_LOOPBACK = "127.0.0.1"
_PREFERRED_PORT = 8085


def serve(models: ViewedModels, uploads: Path, port: int | None, open_browser: bool) -> None:
    """Returns when the user stops the server, or at once if there are models and none can be read."""
    with models.loading():
        # These take as long to import as a large model does to read.
        try:
            from werkzeug.serving import make_server

            from vgf_adapter.cli.server.access import Access
            from vgf_adapter.cli.server.routes import make_app
        except ImportError as error:
            raise ToolError(f"`view` needs Model Explorer, which cannot be imported ({error})") from error
        access = Access()
        app = make_app(models, access, uploads)
    if models.snapshots() and all(snapshot.error is not None for snapshot in models.snapshots()):
        return
    # It would log every request, with the token.
    logging.getLogger("werkzeug").disabled = True
    with _listen(port) as listener:
        port = listener.getsockname()[1]
        server = make_server(_LOOPBACK, port, app, threaded=True, fd=listener.fileno())
        address = f"http://{_LOOPBACK}:{port}/?token="
        say("Model Explorer is running at this address, which only you should have. Ctrl-C stops it.")
        print(address + access.token, flush=True)
        if open_browser:
            # Starting some browsers does not return until they are closed.
            threading.Thread(
                target=webbrowser.open_new_tab, args=[address + access.launch_token()], daemon=True
            ).start()
        resume_collector()
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


def _listen(wanted: int | None) -> socket.socket:
    for port in (_PREFERRED_PORT, 0) if wanted is None else (wanted,):
        try:
            return socket.create_server((_LOOPBACK, port))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
    raise UsageError(f"port {port} cannot be used ({reason}); choose another with --port")
