// The job's figures, its operators, and its links to brokers.

import { poll } from "./api.js";
import { setCondition } from "./connection.js";
import { byId, html, setChildren, setNote } from "./dom.js";
import { count, duration } from "./format.js";
import { number, setTable, words } from "./table.js";

/** The rate is taken over this many answers. */
const SPAN = 6;
const CONDITIONS = { ok: ["Live", "good"], starting: ["Starting", "warn"], degraded: ["Degraded", "warn"] };
const LINK_CONDITIONS = {
  connecting: ["connecting", "warn"],
  not_tried: ["not tried yet"],
  connected: ["connected", "good"],
  down: ["down", "bad"],
  stalled: ["not answering", "bad"],
  rejecting: ["rejecting results", "bad"],
};

const listeners = [];
let history = [];

/** The latest status, once there is one. */
export let job = null;

export const onStatus = (listener) => listeners.push(listener);

/** Whether the job has yet to restore its keys or read its files, so that its counts and lists say nothing. */
export const isStarting = () => job === null || job.status === "starting";

/** Whether it is reading a checkpoint, or catching up from one that an earlier run left. */
export function isRestoring() {
  if (job === null) return false;
  const isCatchingUp = isStarting() && job.checkpoint_age_seconds > job.uptime_seconds;
  return isCatchingUp || job.problems.some(({ kind }) => kind === "restoring");
}

export const keyCount = () => Math.max(0, ...job.operators.map((operator) => operator.keys));

export const openAlerts = () => job.operators.reduce((sum, operator) => sum + operator.alerts, 0);

export const askHealth = poll(() => "status", (status) => {
  job = status;
  setCondition(askHealth, ...(isRestoring() ? ["Restoring", "warn"] : CONDITIONS[job.status]));
  setNote(byId("notice"), job.notice);
  showFigures();
  showTables(job);
  for (const listener of listeners) listener();
});

export const startHealth = askHealth;

function showFigures() {
  const known = (value) => count(isStarting() ? null : value);
  const figures = [
    ["Keys", known(keyCount())],
    ["Open alerts", known(openAlerts()), openAlerts() > 0 && "bad"],
    ["Records a second", count(rate(job))],
    ["Lag", duration(job.lag_seconds)],
    ["Checkpoint", job.checkpoint_age_seconds === null ? "none" : `${duration(job.checkpoint_age_seconds)} ago`],
    ["Uptime", duration(job.uptime_seconds)],
  ];
  const figure = ([name, text, tone]) => html("div", { class: tone || "" }, html("dt", {}, name), html("dd", {}, text));
  setChildren(byId("figures"), figures.map(figure));
}

function showTables({ links }) {
  const table = (id, rows, columns) => setTable(byId(id), rows, Object.entries(columns));
  const operators = isRestoring() ? [] : job.operators;
  table("problems", job.problems, {
    Problem: ({ subject }) => words(subject, "warn"),
    Details: ({ detail }) => words(detail),
  });
  table("operators", operators, {
    Operator: ({ name }) => words(name),
    Kind: ({ kind }) => words(kind),
    Keys: ({ keys }) => number(keys),
    "Warming up": ({ warming_up }) => number(warming_up),
    Alerts: ({ alerts }) => number(alerts, "bad"),
    Accepted: ({ rows }) => number(rows.accepted),
    Held: ({ rows }) => number(rows.held ?? 0, "warn"),
    Missing: ({ rows }) => number(rows.missing),
    Dropped: ({ rows }) => number(rows.dropped ?? 0),
    Replaced: ({ rows }) => number(rows.replaced),
    Late: ({ rows }) => number(rows.late, "warn"),
    Rejected: ({ rows }) => number(rows.rejected, "bad"),
  });
  table("links", links, {
    Link: ({ name }) => words(name),
    State: ({ condition }) => words(...LINK_CONDITIONS[condition]),
    "Last error": ({ last_error }) => words(last_error),
    Reconnects: ({ reconnects }) => number(reconnects),
    Queued: ({ queued }) => number(queued),
    Dropped: ({ dropped }) => number(dropped, "bad"),
  });
}

function rate({ uptime_seconds, rows }) {
  const now = { at: performance.now() / 1000, uptime_seconds, records: rows.accepted };
  // After a restart the counts may have gone back.
  history = [...history.filter((past) => past.uptime_seconds <= uptime_seconds), now].slice(-SPAN);
  const [first] = history;
  return first.at < now.at ? Math.max(0, now.records - first.records) / (now.at - first.at) : null;
}
