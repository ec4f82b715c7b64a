"""This machine's GPUs and ports."""

import random
import socket
import subprocess
from collections.abc import Container, Mapping
from contextlib import suppress

# Below the range that the kernel hands to outgoing connections, so a free one stays free until it is used.
_PORTS = range(20000, 30000)


def find_gpus(variables: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each GPU's CUDA name and model, within the hub's own CUDA_VISIBLE_DEVICES."""
    query = ["nvidia-smi", "--query-gpu=index,uuid,name", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    rows = [row for line in listing.splitlines() if len(row := line.split(", ", 2)) == 3]
    if "CUDA_VISIBLE_DEVICES" in variables:
        visible = [word.strip() for word in variables["CUDA_VISIBLE_DEVICES"].split(",") if word.strip()]
        rows = [row for row in rows if any(row[0] == word or row[1].startswith(word) for word in visible)]
    return [(uuid, model.replace(",", " ")) for _, uuid, model in rows]


def free_port(promised: Container[int]) -> int:
    for port in random.sample(_PORTS, 200):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            if port not in promised:
                return port
    raise OSError(f"no free port from {_PORTS.start} to {_PORTS.stop - 1}")
