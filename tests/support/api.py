import base64
import http.client
import json
from contextlib import closing, contextmanager
from typing import NamedTuple

from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.waiting import PATIENCE, until
from trainhub import Client

S = "/sessions/7/42"


class Reply(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def problem(self, status):
        """The cause, having checked that this is such a problem."""
        assert (self.status, self.headers["Content-Type"]) == (status, "application/problem+json"), self.body
        assert self.json["status"] == status
        return self.json["detail"]


class Api:
    """Plain HTTP, so that the routes are tested without the project's own client."""

    def __init__(self, port, token, cleanup):
        self.port, self.token, self._cleanup = port, token, cleanup
        self.url = f"http://127.0.0.1:{port}"

    def with_token(self, token):
        return Api(self.port, token, self._cleanup)

    def as_user(self, user, **more):
        return self.with_token(self.ok("POST", "/tokens", {"user": user, **more})["token"])

    @property
    def client(self):
        return Client(self.url, self.token)

    @property
    def authorization(self):
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    @contextmanager
    def response(self, method, path, body=None, headers=()):
        """With its body still unread."""
        data = json.dumps(body) if isinstance(body, dict | list) else body
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            all_headers = {**self.authorization, "Content-Type": "application/json", **dict(headers)}
            connection.request(method, f"/api/v1{path}", data, all_headers)
            yield connection.getresponse()

    def call(self, method, path, body=None, headers=()):
        with self.response(method, path, body, headers) as response:
            return Reply(response.status, response.headers, response.read())

    def ok(self, method, path, body=None, headers=()):
        reply = self.call(method, path, body, headers)
        assert reply.status < 300, reply.body
        return reply.json if reply.body else None

    def submit(self, command="true", session=S, **spec):
        return self.ok("POST", f"{session}/runs", {"command": command, **spec})

    def until(self, *states, session=S):
        return until(
            lambda: (found := self.ok("GET", session))["state"] in states and found, f"a state in {states}"
        )

    def run(self, command="true", session=S, **spec):
        self.submit(command, session, **spec)
        return self.until("succeeded", "failed", "stopped", session=session)

    def log(self, query="", session=S):
        return self.call("GET", f"{session}/log{query}").body

    def stream(self, query="", session=S, name="stream", **options):
        options.setdefault("additional_headers", self.authorization)
        url = f"ws://127.0.0.1:{self.port}/api/v1{session}/{name}{query}"
        socket = connect(url, max_size=None, proxy=None, ping_interval=None, close_timeout=0.1, **options)
        return Stream(self._cleanup.enter_context(socket))

    def refused_socket(self, name):
        return self.refused_stream(name=name)

    def refused_stream(self, *arguments, **options):
        try:
            self.stream(*arguments, **options)
        except InvalidStatus as refusal:
            return Reply(refusal.response.status_code, refusal.response.headers, bytes(refusal.response.body))
        raise AssertionError("the socket was accepted")


def bytes_of(frame):
    return base64.b64decode(frame["data"]) if "data" in frame else frame["text"].encode()


class Stream:
    def __init__(self, socket):
        self.socket, self.frames = socket, []

    def next(self):
        self.frames.append(json.loads(self.socket.recv(PATIENCE)))
        return self.frames[-1]

    def until(self, kind, text=""):
        while (frame := self.next())["type"] != kind or text not in frame.get("text", ""):
            assert frame["type"] != "end", f"wanted {kind} {text}, got {frame}"
        return frame

    def of(self, kind):
        return [frame for frame in self.frames if frame["type"] == kind]

    def log(self, rank=0, run=1):
        return b"".join(
            bytes_of(frame) for frame in self.of("log") if (frame["run"], frame["rank"]) == (run, rank)
        )

    @property
    def states(self):
        return [frame["session"]["state"] for frame in self.of("state")]
