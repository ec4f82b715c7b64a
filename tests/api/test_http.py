"""What the hub adds to its server's protocols."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection

import pytest
from websockets.frames import Frame, Opcode

from hub.web.wire import text_frame
from tests.support.api import S


def test_an_offer_of_http2_loses_no_body(api):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    command = "echo 'a\r\nUpgrade: h2c\r\n'"
    assert api.ok("POST", f"{S}/runs", {"command": command}, offer)["spec"]["command"] == command
    # Also on a connection whose last request was answered before its body came.
    with closing(HTTPConnection("127.0.0.1", api.port)) as connection:
        connection.request("POST", "/api/v1/stop", headers={"Content-Length": "2"})
        assert json.load(connection.getresponse())["status"] == 401
        connection.send(b"{}")
        api.ok("GET", "/me")  # so that the body is read apart from the next request
        headers = {**offer, **api.authorization, "Content-Type": "application/json"}
        connection.request("POST", "/api/v1/sessions/7/2/runs", '{"command": "true"}', headers)
        assert connection.getresponse().status == 201


def test_headers_without_end_are_cut_off(api):
    with socket.create_connection(("127.0.0.1", api.port)) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX-Long: " + b"a" * (2**16 - 20))
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_the_short_cut_for_submissions_answers_as_the_route_does(api):
    by_the_route = {"Content-Type": "application/json; charset=utf-8"}
    for spec in ({"command": "true", "gpus": 9}, {"command": "true", "pool": "absent"}):
        short, long = (api.call("POST", f"{S}/runs", spec, headers) for headers in ({}, by_the_route))
        assert (short.problem(422), short.headers["Cache-Control"]) == (long.problem(422), "no-store")
    assert (
        api.ok("POST", f"{S}/runs", {"command": "true"}, by_the_route).keys()
        == api.submit(session="/sessions/7/1").keys()
    )
    assert api.submit(session="/sessions/7/3", env={"SEED": 2**100})["spec"]["env"] == {"SEED": str(2**100)}


@pytest.mark.parametrize("length", [0, 125, 126, 2**16 - 1, 2**16, 2**20])
def test_frames_are_those_of_the_websockets_library(length):
    assert text_frame(b"a" * length) == Frame(Opcode.TEXT, b"a" * length).serialize(mask=False)
