"""A classic console for the terminal: starts a command, or only watches, and rides out a hub restart.

python examples/console.py --token "$(cat state/admin.token)" --gpus 0,0 'echo "I am rank $RANK"'
"""

import argparse
import json
import sys
import time

from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

PROBLEM, LINE, ENDED_WELL, ENDED_BADLY = -1, 3, 13, 14
STATES = {0: "no run yet", 10: "accepted", 11: "queued", 12: "started", 15: "reset"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="A classic console for the terminal.")
    parser.add_argument("command", nargs="?", help="what each rank runs; leave it out to watch")
    parser.add_argument("--url", default="ws://127.0.0.1:8066/")
    parser.add_argument("--token", help="not needed from an address in classic.trusted")
    parser.add_argument("--user", type=int, default=1)
    parser.add_argument("--task", type=int, default=1)
    parser.add_argument("--gpus", default="0", help="each rank's GPUs, such as 4,4")
    parser.add_argument("--stop", action="store_true", help="stop the active run")
    return parser.parse_args()


def follow(options: argparse.Namespace, order: dict[str, object], position: dict[str, int]) -> int:
    """Empties `order` once it is sent, and keeps `position` at the last line shown."""
    with connect(options.url + (f"?token={options.token}" if options.token else ""), max_size=None) as socket:
        ids = {"uid": options.user, "tid": options.task}
        socket.send(json.dumps({"type": 1, "content": {"ids": ids, **position}}))
        if order and (state := json.loads(socket.recv()))["type"] == PROBLEM:
            sys.exit(state["content"]["log"])
        elif order:
            socket.send(json.dumps({"type": 2, "content": order}))
            order.clear()
        while True:
            frame = json.loads(socket.recv())
            code, content = frame["type"], frame["content"]
            if code == LINE:
                print(content["log"], end="", flush=True)
                position.update(run=content["run"], offset=content["offset"])
            else:
                words = (STATES.get(code), content.get("detail", content["log"].strip()))
                print(f"[{code}]", *filter(None, words), file=sys.stderr)
            if code in (ENDED_WELL, ENDED_BADLY, PROBLEM):
                return int(code != ENDED_WELL)


def main() -> int:
    options, order, position = parse_arguments(), {}, {}
    if options.stop:
        order = {"command": "STOP"}
    elif options.command:
        nodes = [{"nodeName": "", "gpuNum": int(gpus)} for gpus in options.gpus.split(",")]
        order = {"command": "START", "cmd": options.command, "selectedNodes": nodes}
    while True:
        try:
            return follow(options, order, position)
        except InvalidStatus as refusal:
            sys.exit(f"the hub refused the socket: {refusal.response.body.decode().strip()}")
        except (OSError, ConnectionClosed) as error:
            print(f"[no connection to {options.url}: {error}; trying again]", file=sys.stderr)
            time.sleep(1)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("\n[detached; the run goes on]")
