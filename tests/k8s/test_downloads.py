"""Kubernetes drops what an exec's reader has not yet taken, some seconds after its process has ended."""

import http.client
import time
from contextlib import ExitStack, closing

from aiohttp import WSMessage, WSMsgType

from hub.k8s.channels import STDIN, STDOUT, SealedChannel
from hub.pool.channels import read_all
from tests.support.api import S


def test_a_slow_reader_gets_the_end_of_a_file(k8s):
    """Several lengths, so that some just fit the buffers on the way, whatever their size."""
    api, lengths = k8s.serve().api, [n * 10**6 for n in range(4, 32, 3)]
    api.run('truncate -s 40M "$HUB_MODEL_DIR/model"')
    with ExitStack() as stack:
        responses = []
        for length in lengths:
            connection = stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", api.port)))
            headers = {**api.authorization, "Range": f"bytes=0-{length - 1}"}
            connection.request("GET", f"/api/v1{S}/files/model", headers=headers)
            responses.append(connection.getresponse())
        time.sleep(7)
        assert [len(response.read()) for response in responses] == lengths


class Socket:
    def __init__(self, pieces):
        self.pieces, self.sent = pieces, []

    async def __aiter__(self):
        for piece in self.pieces:
            assert not self.sent
            yield WSMessage(WSMsgType.BINARY, bytes([STDOUT]) + piece, None)

    async def send_bytes(self, data):
        self.sent.append(data)


async def test_the_seal_is_answered_and_left_out_wherever_frames_divide_it():
    whole = b"a SEA of bytesSEAL"
    for size in range(1, len(whole) + 1):
        socket = Socket([whole[start : start + size] for start in range(0, len(whole), size)])
        assert await read_all(SealedChannel(socket, b"SEAL"), 100, "it") == b"a SEA of bytes"
        assert socket.sent == [bytes([STDIN]) + b"\n"]
