import { get, queryString } from "../lib/api.js";
import { columnChart } from "../lib/chart.js";
import { h, update } from "../lib/dom.js";
import { duration, figure, moment } from "../lib/format.js";
import { poll } from "../lib/polling.js";
import { card, field, quiet, select, table, tiles, warning } from "../lib/widgets.js";

/** @type {[string, string][]} */
const GROUPS = [
  ["user", "User"],
  ["team", "Team"],
  ["pool", "Pool"],
  ["gpu_type", "GPU type"],
  ["day", "Day"],
];
const PERIODS = [1, 7, 30, 90, 365];

/** @param {Visit} visit */
export function usagePage({ me, query, signal }) {
  const [content, errors] = [h("div", { class: "stack" }), h("div")];
  const chosen = {
    by: GROUPS.find(([key]) => key === query.get("by"))?.[0] ?? (me.admin ? "user" : "pool"),
    days: String(PERIODS.find((days) => days === Number(query.get("days"))) ?? 30),
  };

  async function refresh() {
    const [days, by] = [lastDays(Number(chosen.days)), chosen.by];
    const period = { since: days[0], timezone: Intl.DateTimeFormat().resolvedOptions().timeZone };
    /** @type {Usage[]} */
    const [daily, grouped, pools] = await Promise.all(
      ["day", by, "pool"].map((by) => get(["usage"], { by, ...period })),
    );
    const hours = new Map(daily.items.map((each) => [each.key, each.gpu_seconds / 3600]));
    const title = GROUPS.find(([key]) => key === by)?.[1] ?? by;
    update(
      content,
      daily.missed.map(({ pool, since, until }) =>
        warning(
          `Slurm's jobs in ${pool} that ended from ${moment(since)} to ${moment(until)} may be missing.`,
        ),
      ),
      summary(pools.items),
      grouped.items.length
        ? [
            card(
              "GPU-hours a day",
              columnChart(
                "GPU-hours a day",
                days.map((day) => [day, hours.get(day) ?? 0]),
                Math.max(280, (content.parentElement?.clientWidth ?? 0) - 32),
              ),
            ),
            card(
              `By ${title.replace(/^[A-Z][a-z]/, (start) => start.toLowerCase())}`,
              totalsTable(title, grouped.items),
            ),
          ]
        : quiet("Nothing was used in this period."),
    );
  }

  const soon = poll({ refresh, seconds: 30, errors, signal });
  addEventListener("resize", soon, { signal });
  /** @param {"by" | "days"} key @param {[string, string][]} options */
  const choice = (key, options) => {
    const onchange = (/** @type {Event} */ event) => {
      chosen[key] = /** @type {HTMLSelectElement} */ (event.target).value;
      history.replaceState(null, "", `#/usage${queryString(chosen)}`);
      soon();
    };
    return select({ onchange }, options, chosen[key]);
  };
  const periods = PERIODS.map(
    (days) => /** @type {[string, string]} */ ([String(days), days === 1 ? "Today" : `${days} days`]),
  );
  return h(
    "div",
    { class: "stack" },
    h("h1", {}, me.admin ? "Usage" : "Your usage"),
    h(
      "div",
      { class: "actions" },
      field("Period", choice("days", periods)),
      field("Group by", choice("by", GROUPS)),
    ),
    errors,
    content,
  );
}

/** The dates up to today, by the browser's clock. @param {number} count */
function lastDays(count) {
  const now = new Date();
  return Array.from({ length: count }, (_, n) =>
    new Date(Date.UTC(now.getFullYear(), now.getMonth(), now.getDate() - count + 1 + n))
      .toISOString()
      .slice(0, 10),
  );
}

/** @param {Total[]} totals of which no two share a run */
function summary(totals) {
  const sum = (/** @type {(total: Total) => number} */ part) =>
    totals.reduce((all, each) => all + part(each), 0);
  return tiles([
    ["GPU-hours", figure(sum((each) => each.gpu_seconds) / 3600)],
    ["Runs", figure(sum((each) => each.runs))],
    ["Failed", figure(sum((each) => each.outcomes.failed))],
    [
      "Mean wait",
      meanWait(
        sum((each) => each.queue_seconds),
        sum((each) => each.started),
      ),
    ],
  ]);
}

/** @param {string} title @param {Total[]} totals */
function totalsTable(title, totals) {
  const most = Math.max(...totals.map((each) => each.gpu_seconds)) || 1;
  return table(
    "Totals",
    [title, "GPU-hours", "Runs", "Mean wait?", "Succeeded?", "Failed?", "Stopped?"],
    totals.map(({ key, gpu_seconds: seconds, runs, queue_seconds: waited, started, outcomes }) => [
      String(key),
      key ?? quiet("none"),
      h(
        "div",
        { class: "share" },
        h("progress", { value: seconds, max: most, "aria-hidden": "true" }),
        figure(seconds / 3600),
      ),
      runs,
      meanWait(waited, started),
      outcomes.succeeded,
      outcomes.failed,
      outcomes.stopped,
    ]),
  );
}

/** @param {number} seconds @param {number} started */
function meanWait(seconds, started) {
  return started ? duration(seconds / started) : "–";
}
