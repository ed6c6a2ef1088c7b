"""One GET with a limit on its time and size. It follows no redirect and uses no proxy."""

from __future__ import annotations

import base64
import contextlib
import http.client
import io
import socket
import threading
from urllib.parse import unquote, urlsplit

from gpueff import __version__
from gpueff.errors import InputError, SourceError

MOST_BYTES = 64 * 1024 * 1024
_TOO_LARGE = "the page is larger than 64 MiB"
_CUT_SHORT = "the page is cut short"


class Download:
    def __init__(self, url: str, seconds: float) -> None:
        try:
            parts = urlsplit(url)
            self._port, self.host = parts.port, parts.hostname or ""
            self.host.encode("idna")
        except ValueError:
            # The library's message would quote a part of the password.
            raise InputError(
                "--dcgm-exporter-url has a bad host or port; percent-encode a password"
            ) from None
        self._tls, self._seconds = parts.scheme == "https", seconds
        self._path = (parts.path.rstrip("/") or "/metrics") + f"?{parts.query}".rstrip("?")
        if not self.host or not all("!" <= letter <= "~" for letter in self._path):
            raise InputError("--dcgm-exporter-url needs a host, and a percent-encoded path")
        self._headers = {"Accept": "text/plain", "User-Agent": f"gpueff/{__version__}"}
        if parts.username:
            secret = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            self._headers["Authorization"] = f"Basic {base64.b64encode(secret.encode()).decode()}"
        # Without the password or the query, for logs and the status page.
        self.shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def get(self) -> io.BytesIO:
        kind = http.client.HTTPSConnection if self._tls else http.client.HTTPConnection
        connection = kind(self.host, self._port or kind.default_port, timeout=self._seconds)
        late = threading.Event()
        try:
            connection.connect()
            # A socket's timeout starts again with each byte, so a trickle needs a deadline.
            alarm = threading.Timer(self._seconds, _hang_up, (connection.sock, late))
            alarm.daemon = True
            alarm.start()
            try:
                connection.request("GET", self._path, headers=self._headers)
                with connection.getresponse() as response:
                    body = _body(response)
            finally:
                alarm.cancel()
            if late.is_set():
                raise TimeoutError
            return body
        except (OSError, http.client.HTTPException, SourceError) as error:
            slow = late.is_set() or isinstance(error, TimeoutError)
            why = f"no whole page within {self._seconds:g} s" if slow else _reason(error)
            raise SourceError(f"{self.shown}: {why}") from None
        finally:
            connection.close()


def _hang_up(connection: socket.socket, late: threading.Event) -> None:
    late.set()
    with contextlib.suppress(OSError):
        # The plain socket's method, which leaves a TLS layer to the thread that is using it.
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


def _body(response: http.client.HTTPResponse) -> io.BytesIO:
    if response.status != 200:
        raise SourceError(f"the answer is HTTP {response.status}")
    if (response.length or 0) > MOST_BYTES:
        raise SourceError(_TOO_LARGE)
    announced = response.length is not None or response.chunked
    body, last = io.BytesIO(), b"\n"
    while chunk := response.read(256 * 1024):
        if body.tell() + len(chunk) > MOST_BYTES:
            raise SourceError(_TOO_LARGE)
        body.write(chunk)
        last = chunk
    if response.length:
        raise SourceError(_CUT_SHORT)
    # Where only the hang-up marks the end, 1410 cut in two would read as 14.
    if not announced and not last.endswith(b"\n"):
        raise SourceError(f"{_CUT_SHORT}, or is not metrics")
    body.seek(0)
    return body


def _reason(error: Exception) -> str:
    if isinstance(error, http.client.IncompleteRead):
        return _CUT_SHORT
    if isinstance(error, OSError):
        return error.strerror or str(error)
    return str(error) if isinstance(error, SourceError) else "the answer is not HTTP"
