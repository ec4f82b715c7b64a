"""HTTP calls to the hub, with the standard library alone so that the command line starts quickly."""

import http.client
import json
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from email.message import Message
from typing import Any
from urllib.parse import urlencode, urlsplit

from hub.client.errors import ClientError, Unreachable, error_in
from hub.model.errors import describe

_TIMEOUT = 30.0


class Transport:
    """It follows no redirect, which would hand the token to another host."""

    def __init__(self, url: str, token: str, tls: ssl.SSLContext | None, patience: float) -> None:
        self.url, self.tls, self.patience = url, tls, patience
        self.headers = {"Authorization": f"Bearer {token}"}
        self.may_use_proxy = urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1")
        self._has_answered = False
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.HTTPHandler())
        if url.startswith("https"):
            self._opener.add_handler(urllib.request.HTTPSHandler(context=tls))
        if self.may_use_proxy:
            self._opener.add_handler(urllib.request.ProxyHandler())

    def address(self, path: str, query: Mapping[str, Any] | None = None) -> str:
        given = urlencode({k: v for k, v in (query or {}).items() if v is not None}, doseq=True, safe=":,")
        return f"{self.url}/api/v1{path}{'?' if given else ''}{given}"

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        repeatable: bool = False,
    ) -> Any:
        """A call that can safely be made twice rides out a restart, once the hub has answered at all."""
        deadline = time.monotonic() + self.patience
        while True:
            try:
                reply = b"".join(self.stream(method, self.address(path, query), body, headers))
                return json.loads(reply) if reply else None
            except ValueError:
                raise ClientError(f"{self.url} does not answer as a hub does") from None
            except Unreachable:
                if (
                    not (self._has_answered and (repeatable or method == "GET"))
                    or time.monotonic() > deadline
                ):
                    raise
                time.sleep(0.25)

    def stream(
        self,
        method: str,
        address: str,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        on_answer: Callable[[Message], object] | None = None,
    ) -> Iterator[bytes]:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body, default=str).encode()
        all_headers = {**self.headers, "Content-Type": "application/json", **(headers or {})}
        request = urllib.request.Request(address, data, all_headers, method=method)
        try:
            with self._opener.open(request, timeout=_TIMEOUT) as response:
                if response.status >= 300:
                    raise error_in(response.status, response.read(), self.url)
                self._has_answered = True
                if on_answer:
                    on_answer(response.headers)
                empty = True
                while chunk := response.read(2**18):
                    empty = False
                    yield chunk
                # http.client takes headers that break off for whole ones, which then give no length.
                if response.length or (empty and response.length is None and not response.chunked):
                    raise ConnectionError("the answer broke off")
        except (OSError, http.client.HTTPException) as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else error
            raise self.failure(cause if isinstance(cause, Exception) else error) from None

    def failure(self, error: Exception) -> ClientError:
        if isinstance(error, ssl.SSLCertVerificationError):
            return ClientError(
                f"the certificate of {self.url} is not trusted: {error.verify_message}."
                " If your site has its own authority, name its certificate in SSL_CERT_FILE"
            )
        return Unreachable(f"cannot reach the hub at {self.url}: {describe(error)}")
