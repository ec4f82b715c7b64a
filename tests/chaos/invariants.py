"""What must hold once the storm is over. Each check yields what it finds wrong."""

import itertools
import json
from datetime import datetime
from ipaddress import ip_network

from tests.chaos.storm import ADDRESSES, PATIENCE
from tests.support.console import on
from tests.support.floods import DONE, ERROR, START
from tests.support.site import processes_with
from tests.support.waiting import until

GPUS_PER_NODE = 4


def check(storm):
    unfinished = "SELECT id FROM runs WHERE NOT settled OR NOT archived UNION ALL SELECT id FROM outbox"
    until(lambda: not storm.site.hub.query(unfinished), "the hub to catch up", PATIENCE)
    records = [json.loads(row[0]) for row in storm.site.hub.query("SELECT record FROM runs")]
    wrong = [*nothing_promised_twice(records), *nothing_leaked(storm)]
    if len(records) != sum(len(seen.runs) for seen in storm.seen.values()):
        wrong.append("the hub has runs that no user saw")
    for story in storm.stories:
        for invariant in (right_endings, same_logs, started_once, statuses_in_order):
            found = invariant(storm, story, storm.seen[story.tid])
            wrong += [f"7/{story.tid} ({story.kind}): {what}" for what in found]
    return wrong


def _met_a_loss(storm, run, node):
    start, end = (datetime.fromisoformat(at).timestamp() for at in (run.created_at, run.ended_at))
    return any(lost == node and since < end and start < healed for lost, since, healed in storm.losses)


def right_endings(storm, story, seen):
    if not seen.runs:
        yield "it never ended"
    for run in seen.runs:
        lost = run.reason == "node_lost" and _met_a_loss(storm, run, run.failure.node)
        if (run.state, run.reason) != story.outcome(run.run) and not lost:
            yield f"run {run.run} is {run.state}: {run.detail}"
        if (
            story.kind == "fail"
            and not lost
            and (run.failure.rank, run.failure.exit_code) != (story.nodes - 1, 3)
        ):
            yield f"the wrong rank is blamed: {run.detail}"
        if bool(run.next_run) != (story.kind == "retry" and run.run == 1):
            yield f"run {run.run} has the next run {run.next_run}"


def same_logs(storm, story, seen):
    for run, rank in itertools.product(seen.runs, range(story.nodes)):
        key, report, name = (run.run, rank), run.ranks[rank], f"the log of run {run.run}, rank {rank}"
        log, printed = seen.downloaded[key], START + story.output(*key)
        files = storm.ftp.files(story.tid, f"_log.rank{rank}.txt" if rank else "_log.txt")
        archived = [file.read_bytes() for file in files]
        if log != seen.streamed[key] or (log and log not in archived):
            yield f"{name} differs between stream, download and FTP"
        text = log.removesuffix(ERROR).removesuffix(DONE)
        if not printed.startswith(text.removesuffix(b"Terminated\n")):
            yield f"{name} is not what was printed"
        if seen.gaps.get(key) != (len(log) if report.gap else None):
            yield f"{name} has a gap that the stream did not state"
        destroyed = (story.kind == "destroy" and rank == 0) or _met_a_loss(storm, run, report.node)
        if report.gap and not destroyed:
            yield f"{name} has a gap, though its pod was left alone: {report.gap}"
        ran_to_its_end = run.state == "succeeded" or report.exit_code == 3
        if ran_to_its_end and not report.gap and (text != printed or text == log):
            yield f"{name} lacks its end"
        if run.started_at and story.kind != "profile" and not report.gap and text == log:
            yield f"{name} lacks its last marker"


def started_once(storm, story, seen):
    def lines(name):
        file = storm.site.shared / name
        return file.read_text().split() if file.exists() else []

    starts, inits = lines(str(story.tid)), lines(f"{story.tid}.init")
    if len(starts) != len(set(starts)) or len(inits) != len(set(inits)):
        yield f"something was started twice: {starts} {inits}"
    for run in seen.runs:
        if run.state == "succeeded" and sum(s.startswith(f"{run.run}.") for s in starts) != story.nodes:
            yield f"run {run.run} succeeded with the starts {starts}"


def statuses_in_order(storm, story, seen):
    def collapsed(codes):
        return [code for code, _ in itertools.groupby(codes)]

    def ways(run):
        end = [] if run.next_run else [7 if run.state == "succeeded" else 8]
        return [[4, 5, 6, *end]] if run.started_at else [[4, *end], [4, 5, *end]]

    heard = collapsed(storm.site.backend.codes(story.tid))
    if heard not in (collapsed(itertools.chain(*way)) for way in itertools.product(*map(ways, seen.runs))):
        yield f"the backend heard {heard}"


def nothing_promised_twice(records):
    """What is held is at its most just after some run's admission."""
    admitted = [run for run in records if run["admitted_at"]]
    for moment in (run["admitted_at"] for run in admitted):
        ranks = [
            r for run in admitted if run["admitted_at"] <= moment < run["ended_at"] for r in run["ranks"]
        ]
        for node in {rank["node"] for rank in ranks}:
            if (
                sum(rank["resources"].get("gpus", 0) for rank in ranks if rank["node"] == node)
                > GPUS_PER_NODE
            ):
                yield f"at {moment} more GPUs of {node} were promised than it has"
    running = [run for run in records if run["started_at"]]
    for one, other in itertools.combinations(running, 2):
        overlap = one["started_at"] < other["ended_at"] and other["started_at"] < one["ended_at"]
        if overlap and {r["address"] for r in one["ranks"]} & {r["address"] for r in other["ranks"]}:
            yield f"the runs {one['id']} and {other['id']} had the same address"


def nothing_leaked(storm):
    site = storm.site
    leaks = {
        "objects": lambda: site.namespace.names("pods,networkpolicies,persistentvolumeclaims"),
        "processes": lambda: processes_with(str(site.shared)) + processes_with("/.trainhub"),
        "log folders": lambda: list((site.hub.state / "logs").iterdir()),
        "GPUs": lambda: site.hub.api.ok("GET", "/cluster")["gpus_used"],
    }
    for what, find in leaks.items():
        try:
            until(lambda find=find: not find())
        except AssertionError:
            yield f"{what} are left: {find()}"
    every_address = on(*[0] * (ip_network(ADDRESSES).num_addresses - 2))
    console = site.hub.join(0).start("true", every_address)
    console.expect(10)
    if (answer := console.next())["type"] != 12:
        yield f"a run that needs every address does not start: {answer['content']['log']}"
    console.send(command="STOP")
