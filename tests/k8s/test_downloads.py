"""An exec's connection may end while the hub still waits for a slow reader."""

import time
from contextlib import ExitStack

from tests.support.api import S


def test_a_slow_reader_gets_the_end_of_a_file(k8s):
    """Several lengths, so that some just fit the buffers on the way, whatever their size."""
    api, lengths = k8s.serve().api, [n * 10**6 for n in range(4, 32, 3)]
    api.run('truncate -s 40M "$HUB_MODEL_DIR/model"')
    with ExitStack() as stack:
        responses = []
        for length in lengths:
            headers = {"Range": f"bytes=0-{length - 1}"}
            responses.append(stack.enter_context(api.response("GET", f"{S}/files/model", headers=headers)))
        time.sleep(7)
        assert [len(response.read()) for response in responses] == lengths
