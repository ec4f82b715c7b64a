"""The hub is killed before and after each step of a run's life, and every run ends as it should."""

import itertools
from contextlib import suppress

from tests.support.floods import DONE, ERROR, START
from tests.support.hub import ROOT
from tests.support.waiting import until
from trainhub import ApiError, Client, ClientError


class Stories:
    def __init__(self, site, ftp):
        self.site, self.ftp, self.hub = site, ftp, site.hub
        self.kills, self.allowance = self.hub.folder / "kills", self.hub.folder / "allowance"
        self.kills.touch()
        self.allowance.touch()
        self.hub.module, self.hub.variables["PYTHONPATH"] = "tests.support.crashing", str(ROOT)
        init = site.script("init.sh", f'echo init >> {site.shared}/"$HUB_TASK"')
        entry = f'echo 111Start111; {site.gate("$HUB_TASK")}; eval "$HUB_COMMAND"'
        site.serve(ftp={"url": ftp.url}, profiles={"own": {"entry": entry, "init": init, "launch": "lead"}})
        self.client = Client(self.hub.api.url, self.hub.api.token)
        assert self.client.user

    def tell(self, story, tid, most_kills):
        """Whether the hub was killed on the way."""
        before = self.kills.read_text()
        self.allowance.write_text(str(most_kills))
        story(self, tid, f"7/{tid}", f'echo "$HUB_RUN.$RANK" >> {self.site.shared}/{tid}')
        return self.kills.read_text() != before

    def expect(self, tid, statuses, starts, log):
        self.site.backend.expect(*statuses, tid=tid, repeats=True)
        assert sorted((self.site.shared / str(tid)).read_text().split()) == starts
        unsettled = "SELECT 1 FROM runs WHERE NOT settled OR NOT archived"
        until(lambda: not self.hub.query(unsettled), "all to settle")
        assert self.site.ranks() == []
        self.ftp.expect(log, tid=tid)

    def success(self, tid, task, note):
        self.client.submit(task, command=f"{note}; sleep 0.3; echo out", nodes=2, gpus=4)
        session = self.client.wait(task)
        assert (session.state, session.run, [rank.exit_code for rank in session.ranks]) == (
            "succeeded",
            1,
            [0, 0],
        )
        self.expect(tid, [4, 5, 6, 7], ["1.0", "1.1"], START + b"out\n" + DONE)

    def failure_and_retry(self, tid, task, note):
        (folder := self.site.shared / "code").mkdir(exist_ok=True)
        (folder / "job.sh").write_text('echo "run $HUB_RUN"; exit 3')
        code = self.client.upload(task, folder)
        self.client.submit(task, command=f"{note}; sh job.sh", code=code, gpus=4, retries=1)
        session = self.client.wait(task)
        assert (session.reason, session.run, session.failure.last_lines) == ("exit_code", 2, "run 2")
        self.expect(tid, [4, 5, 6, 4, 5, 6, 8], ["1.0", "2.0"], START + b"run 2\n" + ERROR)

    def stop_and_delete(self, tid, task, note):
        self.client.submit(task, command=f"trap 'echo saved; exit 1' TERM; {note}; sleep 600 & wait")
        until(lambda: (self.site.shared / str(tid)).exists() and self.client.get(task).state == "running")
        self.client.stop(task)
        assert self.client.wait(task).reason == "requested"
        self.expect(tid, [4, 5, 6, 8], ["1.0"], START + b"saved\n" + ERROR)
        volumes = len(self.site.volumes())
        until(lambda: self._deleted(task))
        until(lambda: len(self.site.volumes()) == volumes - 1, "the volume to go")

    def profile_with_init(self, tid, task, note):
        self.client.submit(task, command="echo 111Done111; sleep 600", nodes=2, profile="own")
        assert self.client.wait(task).state == "succeeded"
        self.expect(tid, [4, 5, 6, 7], ["init"], START + DONE)

    def _deleted(self, task):
        with suppress(ClientError):
            self.client.delete(task)
        with suppress(ApiError):
            return not self.client.get(task)
        return True


def test_a_kill_at_every_step(site, ftp):
    """A local success meets one kill each time, so no recovery hides another. Other runs meet more."""
    stories, tids = Stories(site, ftp), itertools.count(1)
    local = site.pool["backend"] == "local"
    for story in (
        Stories.success,
        Stories.failure_and_retry,
        Stories.stop_and_delete,
        Stories.profile_with_init,
    ):
        most_kills = 1000 if not local else 1 if story is Stories.success else 3
        while stories.tell(story, next(tids), most_kills=most_kills) and local:
            pass

    kills = stories.kills.read_text().splitlines()
    print(len(kills), "kills:", *kills, sep="\n")
    for step in (
        "_commit submission",
        "_commit running",
        "create",
        "launch",
        "stop",
        "release",
        "remove_volume",
    ):
        for moment in ("before", "after"):
            assert any(kill.startswith(f"{moment} {step}") for kill in kills), (moment, step)
