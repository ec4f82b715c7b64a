"""Plays the sessions and the faults against a real hub, cluster, FTP server and backend."""

import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from tests.support.cluster import await_nodes, control_cluster, kubectl, recycle_volumes
from tests.support.waiting import until
from trainhub import ApiError, Client, End, Gap, Log, Unreachable

AT_ONCE = 10
ADDRESSES = "198.51.100.0/28"
NODE_GRACE = 3
PATIENCE = 400


@dataclass
class Seen:
    """What a user saw of one session. Logs and gaps are by run and rank."""

    runs: list = field(default_factory=list)
    streamed: dict = field(default_factory=lambda: defaultdict(bytes))
    downloaded: dict = field(default_factory=dict)
    gaps: dict = field(default_factory=dict)


class Storm:
    def __init__(self, site, ftp, stories, faults, say):
        self.site, self.ftp, self.stories, self.faults, self.say = site, ftp, stories, faults, say
        self.seen, self.losses = {}, []
        self._begun = self._struck = 0
        self._outages = {}
        self._over = threading.Event()

    def play(self):
        self._serve()
        try:
            with ThreadPoolExecutor(1) as saboteur, ThreadPoolExecutor(AT_ONCE) as users:
                striking = saboteur.submit(self._strike_all)
                try:
                    list(users.map(self._tell, self.stories))
                    striking.result()
                except BaseException:
                    self._over.set()
                    users.shutdown(wait=False, cancel_futures=True)
                    raise
        finally:
            for outage in self._outages.values():
                outage.join()

    def _serve(self):
        shared = self.site.shared
        init = self.site.script("init.sh", f'echo "$HUB_RUN" >> {shared}/"$HUB_TASK.init"')
        entry = f'echo 111Start111; {self.site.gate("$HUB_TASK.init")}; eval "$HUB_COMMAND"'
        pool = {"node_grace": NODE_GRACE, "network": {"name": "fast", "range": ADDRESSES}}
        self.site.serve(pool, ftp={"url": self.ftp.url}, profiles={"own": {"entry": entry, "init": init}})
        self.client = Client(self.site.hub.api.url, self.site.hub.api.token, patience=PATIENCE)
        assert self.client.user

    def _wait(self, condition, what):
        until(lambda: self._over.is_set() or condition(), what, PATIENCE)
        assert not self._over.is_set(), "another part of the run has failed"

    def _tell(self, story):
        # Sessions and faults keep in step, so that every fault finds runs to strike.
        due = (story.tid - AT_ONCE) * len(self.faults) // len(self.stories)
        self._wait(lambda: self._struck >= due, "the faults")
        task, seen = f"7/{story.tid}", self.seen.setdefault(story.tid, Seen())
        self.client.submit(task, **story.spec(self.site.shared))
        self._begun += 1
        follower = threading.Thread(target=self._follow, args=[task, seen], daemon=True)
        follower.start()
        self._meddle(story, task)
        self._wait(lambda: not follower.is_alive(), f"the end of {task}")
        for run in seen.runs:
            for rank in range(story.nodes):
                self._insist(self._download, task, seen, run.run, rank)
        with suppress(ApiError):  # it was deleted by a call whose answer was lost
            self._insist(self.client.delete, task)
        if story.tid % 50 == 0:
            with suppress(AssertionError):  # the API server is down
                recycle_volumes()
        self.say(f"{task} ({story.kind}): {', '.join(run.reason or run.state for run in seen.runs)}")

    def _follow(self, task, seen):
        for event in self.client.follow(task, run=1):
            if isinstance(event, Log):
                seen.streamed[event.run, event.rank] += event.data
            elif isinstance(event, Gap):
                seen.gaps[event.run, event.rank] = event.offset
            elif isinstance(event, End):
                seen.runs.append(event.session)

    def _download(self, task, seen, run, rank):
        seen.downloaded[run, rank] = b"".join(self.client.log(task, run=run, rank=rank))

    def _insist(self, call, *arguments):
        def succeeds():
            with suppress(Unreachable):
                call(*arguments)
                return True
            return False

        self._wait(succeeds, "the hub")

    def _meddle(self, story, task):
        if story.kind == "stop":
            time.sleep(story.delay)
            self.client.stop(task)
        elif story.kind == "destroy":
            self._wait(lambda: self.client.get(task).state not in ("queued", "starting"), f"{task} to run")
            pod = f"rank0-pod-{self.client.get(task).run_id}"
            delete = ["delete", "pod", pod, "--grace-period=1", "--wait=false"]
            kubectl_here = self.site.namespace.kubectl
            self._wait(
                lambda: kubectl_here(*delete, check=False) or self.client.get(task).ended, "a deletion"
            )

    def _strike_all(self):
        try:
            for number, fault in enumerate(self.faults):
                due = max(1, number * len(self.stories) // len(self.faults))
                self._wait(lambda due=due: self._begun >= due, "the sessions")
                time.sleep(fault.seconds / 6)
                self.say(f"fault {number + 1}: {fault.kind}")
                self._strike(fault)
                self._struck += 1
        except BaseException:
            self._over.set()
            raise

    def _strike(self, fault):
        match fault.kind:
            case "kill hub":
                assert self.site.hub.kill(), "the hub had died by itself"
                time.sleep(fault.seconds / 4)
                self.site.hub.start(ready="/healthz")
            case "restart API server":
                control_cluster("bounce-api")
            case "cut node":
                self._cut(fault.node, lambda: time.sleep(fault.seconds))
            case "lose node":
                since = time.time()
                self._cut(fault.node, lambda: self._await_loss(fault))
                await_nodes()
                self.losses.append((f"node{fault.node}", since, time.time()))
            case _:
                self._drop(self.ftp if fault.kind == "drop FTP" else self.site.backend, fault.seconds)

    def _cut(self, node, meanwhile):
        control_cluster("cut", str(node))
        try:
            meanwhile()
        finally:
            control_cluster("heal", str(node))

    def _await_loss(self, fault):
        kubectl("wait", "--for=condition=Ready=Unknown", f"node/node{fault.node}", "--timeout=120s")
        time.sleep(NODE_GRACE + fault.seconds)

    def _drop(self, server, seconds):
        """Other faults go on meanwhile."""
        if server in self._outages:
            self._outages[server].join()
        server.stop()
        self._outages[server] = threading.Timer(seconds, server.start)
        self._outages[server].start()
