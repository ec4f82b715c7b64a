"""The usage table, which no deletion touches, and its sums."""

import math
from collections.abc import Mapping, Sequence

from hub.model.usage import OUTCOMES, By, Period, Total, Use
from hub.store.database import Connection

_TOTALS = """
    SELECT {key}, sum({once}), sum(gpus * max(0, min(usage.until, periods.until) - max(began_at, since))),
           sum({once} AND began_at >= since),
           sum(({once} AND began_at >= since) * max(0, began_at - queued_at)), {outcomes}
    FROM usage CROSS JOIN periods
    WHERE usage.until >= :first AND since BETWEEN began_at - :longest AND usage.until
      AND began_at < periods.until AND (usage.until > since OR began_at >= since) {filters}
    GROUP BY 1 ORDER BY {order}"""


def put(db: Connection, use: Use) -> None:
    forget(db, use.id)
    until = math.inf if use.until is None else use.until
    rest = use.user, use.team, use.pool, use.queued_at, use.began_at, until, use.outcome
    parts = enumerate(use.gpus.items() or [("", 0)])
    rows = [(use.id, part, kind or None, gpus, *rest) for part, (kind, gpus) in parts]
    db.executemany("INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def forget(db: Connection, use_id: str) -> None:
    db.execute("DELETE FROM usage WHERE id = ?", (use_id,))


def first_moment(db: Connection) -> float | None:
    moment: float | None = db.execute("SELECT min(began_at) FROM usage").fetchone()[0]
    return moment


def totals(db: Connection, by: By, periods: Sequence[Period], only: Mapping[By, str]) -> list[Total]:
    """The periods follow each other, and end by now. It needs a connection of its own."""
    if not periods:
        return []
    db.execute("CREATE TEMP TABLE periods (since REAL PRIMARY KEY, until REAL, day TEXT) WITHOUT ROWID")
    db.executemany("INSERT INTO periods VALUES (?, ?, ?)", periods)
    once = "1" if by is By.GPU_TYPE or By.GPU_TYPE in only else "part = 0"
    sql = _TOTALS.format(
        key=by.value,
        once=once,
        outcomes=", ".join(
            f"sum({once} AND outcome IS '{each}' AND usage.until <= periods.until)" for each in OUTCOMES
        ),
        filters="".join(f" AND {column.value} = :{column.value}" for column in only),
        order="1" if by is By.DAY else "3 DESC, 1",
    )
    bounds = {"first": periods[0].since, "longest": max(each.until - each.since for each in periods) + 1}
    return [
        Total(key, runs, round(held, 3), started, round(waited, 3), dict(zip(OUTCOMES, ends, strict=True)))
        for key, runs, held, started, waited, *ends in db.execute(
            sql, {**bounds, **{k.value: v for k, v in only.items()}}
        )
    ]
