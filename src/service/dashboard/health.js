// The job's figures, its operators, and its links to brokers.

import { byId, html, setChildren, setPill } from "./dom.js";
import { count, duration } from "./format.js";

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
let history = [];

export function showHealth(job) {
  const { operators, links } = job;
  const alerts = operators.reduce((sum, operator) => sum + (operator.alerts ?? 0), 0);
  setPill(byId("condition"), ...CONDITIONS[job.status]);
  document.title = alerts > 0 ? `(${count(alerts)}) kernelflow` : "kernelflow";
  const figures = [
    ["Keys", count(Math.max(0, ...operators.map((operator) => operator.keys)))],
    ["Open alerts", count(alerts), alerts > 0 && "bad"],
    ["Records a second", count(rate(job))],
    ["Lag", duration(job.lag_seconds)],
    ["Checkpoint", job.checkpoint_age_seconds == null ? "none" : `${duration(job.checkpoint_age_seconds)} ago`],
    ["Queries", count(job.queries)],
    ["Uptime", duration(job.uptime_seconds)],
  ];
  const figure = ([name, text, tone]) => html("div", { class: tone || "" }, html("dt", {}, name), html("dd", {}, text));
  setChildren(byId("figures"), figures.map(figure));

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

export function showOffline() {
  history = [];
  setPill(byId("condition"), "Offline", "bad");
}

function rate({ uptime_seconds, rows }) {
  const now = { at: performance.now() / 1000, uptime_seconds, records: rows.accepted };
  // After a restart the counts may have gone back.
  history = [...history.filter((past) => past.uptime_seconds <= uptime_seconds), now].slice(-SPAN);
  const [first] = history;
  return first.at < now.at ? Math.max(0, now.records - first.records) / (now.at - first.at) : null;
}

const words = (text, tone = "") => html("td", { class: tone }, text);

/** It takes its `tone` unless it is zero. */
const number = (value, tone = "") => html("td", { class: `number ${value > 0 ? tone : ""}` }, count(value));

function table(id, rows, columns) {
  byId(id).hidden = rows.length === 0;
  if (rows.length === 0) return;
  const cells = rows.map((row) => Object.values(columns).map((cell) => cell(row)));
  const head = (name, column) => html("th", { class: cells[0][column].matches(".number") ? "number" : "" }, name);
  setChildren(byId(id), [Object.keys(columns).map(head), ...cells].map((row) => html("tr", {}, row)));
}
