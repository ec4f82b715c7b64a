import orjson
from websockets.sync.client import connect

from tests.support.waiting import PATIENCE

ENDS = (13, 14)


def on(*gpus):
    """One rank for each number, on node1, node2, node1, ..."""
    return [{"nodeName": f"node{rank % 2 + 1}", "gpuNum": count} for rank, count in enumerate(gpus)]


class Console:
    """A classic client. It keeps all that it has received."""

    def __init__(self, url, **options):
        self.socket = connect(url, max_size=None, proxy=None, ping_interval=None, close_timeout=1, **options)
        self.frames = []

    def __enter__(self):
        self.socket.__enter__()
        return self

    def __exit__(self, *error):
        self.socket.__exit__(*error)

    def send(self, type=2, **content):
        self.socket.send(orjson.dumps({"type": type, "content": content}), text=True)

    def join(self, tid=42, uid=7, **content):
        self.send(1, ids={"uid": uid, "tid": tid}, **content)
        self.greeting = self.receive()
        return self

    def start(self, cmd="true", nodes=None, **content):
        self.send(command="START", cmd=cmd, selectedNodes=nodes or on(1), resourceType="gpu", **content)
        return self

    def receive(self, timeout=PATIENCE):
        return orjson.loads(self.socket.recv(timeout, decode=False))

    def next(self):
        self.frames.append(self.receive())
        return self.frames[-1]

    def expect(self, *codes):
        """The very next frames. Returns the last one's content."""
        frames = [self.next() for _ in codes]
        assert [frame["type"] for frame in frames] == list(codes), frames
        return frames[-1]["content"]

    def until(self, code):
        while (frame := self.next())["type"] != code:
            assert frame["type"] not in (*ENDS, -1), f"wanted {code}, got {frame}"
        return frame["content"]

    def until_line(self, text):
        while text not in (content := self.until(3))["log"]:
            pass
        return content

    def expect_quiet(self):
        """Nothing more is on its way: the answer to a bad message is the next thing to arrive."""
        self.socket.send("?")
        assert (frame := self.receive())["type"] == -1, frame

    @property
    def codes(self):
        return [frame["type"] for frame in self.frames if frame["type"] != 3]

    @property
    def lines(self):
        return [frame["content"]["log"] for frame in self.frames if frame["type"] == 3]

    @property
    def position(self):
        last = [frame["content"] for frame in self.frames if frame["type"] == 3][-1]
        return {"run": last["run"], "offset": last["offset"]}
