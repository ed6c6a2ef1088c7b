"""Asks a server that the user named for JSON: a daemon, or Prometheus."""

from __future__ import annotations

import base64
import gzip
import http.client
import json
import ssl
import urllib.error
import urllib.request
import zlib
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

from gpueff import __version__
from gpueff.errors import InputError, SourceError

_MOST_BYTES = 256 * 2**20


class RefusedError(SourceError):
    """The server answered with an error status."""

    def __init__(self, message: str, status: int, body: str) -> None:
        super().__init__(message)
        self.status, self.body = status, body


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Credentials go to the address that was given, and to no other."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def tls_context(
    ca_file: str | None, cert_file: str | None = None, key_file: str | None = None
) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(f"{ca_file}: cannot read CA certificates: {error.strerror}") from None
    if key_file and not cert_file:
        raise InputError(f"{key_file}: a client key needs its certificate too")
    try:
        if cert_file:
            context.load_cert_chain(cert_file, key_file)
    except OSError as error:
        problem = f"cannot read the client certificate and its key: {error.strerror}"
        raise InputError(f"{cert_file}: {problem}") from None
    return context


class Remote:
    """`url` may hold a user and a password; `self.url`, which messages show, never does."""

    def __init__(
        self,
        url: str,
        *,
        timeout: float,
        password: str = "",
        tls: ssl.SSLContext | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        try:
            parts = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            shown = url.rpartition("@")[2]
            raise InputError(f"{shown!r} is not an address such as http://HOST:PORT") from None
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        self._headers = {"User-Agent": f"gpueff/{__version__}", "Accept-Encoding": "gzip"}
        self._headers.update(headers or {})
        if parts.username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '') or password}"
            encoded = base64.b64encode(login.encode(errors="surrogateescape")).decode()
            self._headers["Authorization"] = f"Basic {encoded}"
        self._timeout = timeout
        self._opener = urllib.request.build_opener(
            _NoRedirects, urllib.request.HTTPSHandler(context=tls)
        )

    def json(self, path: str, form: Mapping[str, str] | None = None) -> Any:
        """GET the path, or POST a form to it. Raises SourceError."""
        url = self.url + path
        data = None if form is None else urlencode(form, errors="replace").encode()
        try:
            request = urllib.request.Request(url, data, self._headers)
            try:
                with self._opener.open(request, timeout=self._timeout) as response:
                    body = _body(response)
            except urllib.error.HTTPError as error:
                with error:
                    raise _refusal(url, error) from None
        except (OSError, EOFError, ValueError, zlib.error, http.client.HTTPException) as error:
            raise SourceError(f"cannot read {url}: {_cause(error)}") from None
        try:
            return json.loads(body)
        except (ValueError, RecursionError):
            raise SourceError(f"{url} does not answer with JSON") from None


def _body(response: Any) -> bytes:
    packed = response.headers.get("Content-Encoding") == "gzip"
    body: bytes = (gzip.GzipFile(fileobj=response) if packed else response).read(_MOST_BYTES + 1)
    if len(body) > _MOST_BYTES:
        raise ValueError(f"the answer is larger than {_MOST_BYTES // 2**20} MiB")
    return body


def _refusal(url: str, error: urllib.error.HTTPError) -> RefusedError:
    message = f"{url} answers {error.code} {error.reason}"
    if place := error.headers.get("Location"):
        message += f", and points to {place}, which gpueff does not follow"
    return RefusedError(message, error.code, _body(error).decode(errors="replace"))


def _cause(error: BaseException) -> str:
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({cause.verify_message}); name its CA file"
    if isinstance(cause, ConnectionResetError | http.client.BadStatusLine):
        return "it hung up; does it expect https://, or a client certificate?"
    return str(getattr(cause, "strerror", None) or cause)
