"""What a seed stands for: the sessions, and the faults that strike them."""

import random
from dataclasses import dataclass

KINDS = {"succeed": 8, "profile": 3, "fail": 3, "retry": 2, "stop": 3, "time_limit": 1, "destroy": 1}
FAULTS = ("kill hub", "restart API server", "cut node", "kill hub", "drop FTP", "drop backend")
# One fault in this many cuts a node for good, which takes Kubernetes most of a minute to notice.
LOSS_EVERY = 20


@dataclass(frozen=True)
class Story:
    tid: int
    kind: str
    nodes: int
    gpus: int
    bursts: int
    lines: int
    delay: float

    def output(self, run, rank):
        numbers = range(1, self.lines + 1)
        lines = (
            f"{self.tid}.{run}.{rank} {burst} {n}\n" for burst in range(1, self.bursts + 1) for n in numbers
        )
        return "".join(lines).encode()

    def spec(self, marks):
        mark = f'echo "$HUB_RUN.$RANK" >> {marks}/{self.tid}'
        burst = f'seq -f "{self.tid}.$HUB_RUN.$RANK $burst %.0f" {self.lines}'
        ending = {
            "succeed": "true",
            "profile": "echo 111Done111; sleep 3600",
            "fail": f'[ "$RANK" != {self.nodes - 1} ] || exit 3; sleep 3600',
            "retry": '[ "$HUB_RUN" != 1 ] || exit 3',
        }.get(self.kind, "sleep 3600")
        more = {"profile": {"profile": "own"}, "retry": {"retries": 1}, "time_limit": {"time_limit": 2}}
        command = f"{mark}; for burst in $(seq {self.bursts}); do {burst}; sleep 0.2; done; {ending}"
        return {"command": command, "nodes": self.nodes, "gpus": self.gpus, **more.get(self.kind, {})}

    def outcome(self, run):
        """The state and the reason, unless a node is lost."""
        if self.kind == "fail" or (self.kind == "retry" and run == 1):
            return "failed", "exit_code"
        endings = {
            "stop": ("stopped", "requested"),
            "time_limit": ("stopped", "time_limit"),
            "destroy": ("failed", "pod_deleted"),
        }
        return endings.get(self.kind, ("succeeded", None))


@dataclass(frozen=True)
class Fault:
    kind: str
    node: int
    seconds: float


def draw(seed, sessions, faults):
    """Each kind of session and of fault comes once before any is repeated."""
    dice = random.Random(seed)
    kinds = [*KINDS, *dice.choices(list(KINDS), list(KINDS.values()), k=sessions)][:sessions]
    stories = [
        Story(
            tid,
            kind,
            nodes=dice.choice([1, 1, 2]),
            gpus=dice.choice([0, 1, 1, 1, 2, 4]),
            bursts=dice.randint(1, 20),
            lines=dice.choice([1, 10, 2000]),
            delay=dice.uniform(0, 8),
        )
        for tid, kind in enumerate(dice.sample(kinds, len(kinds)), 1)
    ]
    names = [name for _ in range(faults) for name in dice.sample(FAULTS, len(FAULTS))][:faults]
    names[LOSS_EVERY - 1 :: LOSS_EVERY] = ["lose node"] * (faults // LOSS_EVERY)
    return stories, [Fault(name, dice.randint(1, 2), dice.uniform(1, 12)) for name in names]
