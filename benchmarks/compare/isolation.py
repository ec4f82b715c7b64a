"""The namespaces in which a measure runs."""

import fcntl
import os
import socket
import struct
from collections.abc import Sequence

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def isolated(command: Sequence[str], *, loopback_only: bool) -> list[str]:
    """When a PID namespace's first process ends, the kernel ends all the others: daemons and ranks too."""
    options = ["--pid", "--fork", "--kill-child", "--mount-proc"]
    if loopback_only:
        options.append("--net")
    if os.geteuid():
        options.append("--map-root-user")
    # The shell reaps orphans, and outlasts an interrupt so that the measure can clean up.
    return ["unshare", *options, "sh", "-c", 'trap : INT; "$@"; exit $?', "sh", *command]


def require_only_loopback() -> None:
    if others := [name for _, name in socket.if_nameindex() if name != "lo"]:
        raise RuntimeError(f"this needs a network namespace with only loopback, but it has {others[0]}")


def bring_up_loopback() -> None:
    require_only_loopback()
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
