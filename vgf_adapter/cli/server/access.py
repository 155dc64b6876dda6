"""Serves only the holder of the printed address, as Jupyter does with its token."""

from __future__ import annotations

import secrets
import threading
from urllib.parse import urlsplit

from flask import Request


class Access:
    """The address carries a token, which the page keeps and adds to its own requests.

    No cookie holds it, because a browser sends a host's cookies to every port of that host.
    """

    def __init__(self) -> None:
        self.token = secrets.token_hex(24)
        self._launch_token: str | None = None
        self._launch_lock = threading.Lock()

    def launch_token(self) -> str:
        """A token that works once, for starting a browser: other users of the machine can read its command line."""
        self._launch_token = secrets.token_hex(24)
        return self._launch_token

    def admits(self, request: Request) -> bool:
        """The `Host` header plays no part, so a forwarded port works."""
        in_address = request.args.get("token", "")
        in_header = request.headers.get("Authorization", "").removeprefix("token ")
        if _equal(in_address, self.token) or _equal(in_header, self.token):
            return True
        with self._launch_lock:
            if self._launch_token is not None and _equal(in_address, self._launch_token):
                self._launch_token = None
                return True
        return False


def _equal(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def is_from_another_page(request: Request) -> bool:
    """Whether a link, a frame or a script of another origin made the request. Another port is another origin."""
    if fetch_site := request.headers.get("Sec-Fetch-Site"):
        return fetch_site not in ("same-origin", "none")
    origin = request.headers.get("Origin") or request.headers.get("Referer")
    return origin is not None and urlsplit(origin).netloc != request.host
