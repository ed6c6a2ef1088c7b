"""Keeps a copy of this node's objects of one kind, by list and watch."""

from __future__ import annotations

import json
import random
import socket
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

from gpueff.attribution.feed import Feed
from gpueff.attribution.kube_access import Access
from gpueff.errors import SourceError

T = TypeVar("T")

_ANSWER_SECONDS = 15.0
# The server ends each watch by then, so longer silence means that the connection is dead.
_WATCH_SECONDS = 120
_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 30.0


class _ExpiredError(Exception):
    """The server no longer has the changes since our version."""


class _NotServedError(SourceError):
    pass


class Watch(Feed[Mapping[str, T]]):
    """The objects by UID, each cut down by `condense`. The first of `paths` that exists is used."""

    def __init__(
        self,
        name: str,
        access: Access,
        paths: Sequence[str],
        node: str,
        condense: Callable[[dict[str, Any]], T],
        grace: float,
    ) -> None:
        super().__init__(name, grace)
        self._access, self._paths, self._condense = access, paths, condense
        self._selector = {"fieldSelector": f"spec.nodeName={node}"}
        self._pause = _FIRST_PAUSE_SECONDS
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def _run(self) -> None:
        while not self.closed.is_set():
            try:
                path, version, objects = self._list_any()
                while not self.closed.is_set():
                    version, objects = self._watch(path, version, objects)
                    self._pause = _FIRST_PAUSE_SECONDS
                    self.closed.wait(self._pause)
            except _ExpiredError:
                pass
            except (OSError, HTTPException, ValueError) as error:
                why = getattr(error, "strerror", None) or str(error) or type(error).__name__
                self.fail(SourceError(f"The API server at {self._access.url} fails: {why}."))
            except Exception as error:
                self.fail(error)
            # Spread out, since every node loses the server at the same moment.
            self.closed.wait(self._pause * random.uniform(0.5, 1.0))
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)

    def _list_any(self) -> tuple[str, str, Mapping[str, T]]:
        for path in self._paths[:-1]:
            try:
                return path, *self._list(path)
            except _NotServedError:
                continue
        return self._paths[-1], *self._list(self._paths[-1])

    def _list(self, path: str) -> tuple[str, Mapping[str, T]]:
        objects: dict[str, T] = {}

        # Each object is cut down as it is parsed: whole, a crowded node's take tens of megabytes.
        def keep(found: dict[str, Any]) -> dict[str, Any] | None:
            about = found.get("metadata")
            if not isinstance(about, dict) or "resourceVersion" not in about or "uid" not in about:
                return found
            objects[about["uid"]] = self._condense(found)
            return None

        # Version 0 is served from the server's cache, which has an index by node.
        with self._get(path, {"resourceVersion": "0"}, _ANSWER_SECONDS) as response:
            listed = json.loads(response.read().decode(), object_hook=keep)
        return listed["metadata"]["resourceVersion"], objects

    def _watch(
        self, path: str, version: str, objects: Mapping[str, T]
    ) -> tuple[str, Mapping[str, T]]:
        query = {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(random.randint(_WATCH_SECONDS // 2, _WATCH_SECONDS)),
        }
        with self._get(path, query, _WATCH_SECONDS + _ANSWER_SECONDS) as response:
            # Not before: the right to list without the right to watch would look like health.
            self.succeed(objects)
            for line in response:
                if self.closed.is_set():
                    break
                event = json.loads(line)
                change, found = event["type"], event["object"]
                if change == "ERROR":
                    raise self._refusal(found.get("code"), found.get("message"))
                version = found["metadata"]["resourceVersion"]
                if change == "BOOKMARK":
                    continue
                uid = found["metadata"]["uid"]
                objects = {key: kept for key, kept in objects.items() if key != uid}
                if change != "DELETED":
                    objects[uid] = self._condense(found)
                self.succeed(objects)
        return version, objects

    @contextmanager
    def _get(self, path: str, query: dict[str, str], timeout: float) -> Iterator[HTTPResponse]:
        access, url = self._access, urlsplit(self._access.url)
        host, port = url.hostname or "", url.port or 443
        headers = {"Accept": "application/json", "User-Agent": "gpueff", **access.headers()}
        # Wrapped by hand, since http.client cannot check another name than the one it dials.
        with (
            socket.create_connection((host, port), _ANSWER_SECONDS) as plain,
            access.tls().wrap_socket(plain, server_hostname=access.server_name or host) as secure,
            closing(HTTPConnection(host, port)) as connection,
        ):
            connection.sock = secure
            target = f"{url.path.rstrip('/')}{path}?{urlencode(self._selector | query)}"
            connection.request("GET", target, headers=headers)
            secure.settimeout(timeout)
            with connection.getresponse() as response:
                if response.status != 200:
                    raise self._refusal(response.status, _message(response))
                yield response

    def _refusal(self, code: object, message: object) -> Exception:
        if code == 410:
            return _ExpiredError()
        problem = f"The API server at {self._access.url} answers {code}: {message}."
        return _NotServedError(problem) if code == 404 else SourceError(problem)


def _message(response: HTTPResponse) -> str:
    """A refusal names the missing right."""
    try:
        return str(json.loads(response.read(16_384))["message"])
    except (ValueError, KeyError, TypeError):
        return response.reason
