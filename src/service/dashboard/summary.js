// A key's numbers in words, and each operator's latest result.

import { byId, html, setChildren } from "./dom.js";
import { cell, chartMoment, counted, rounded, score, spaced } from "./format.js";

const fact = (name, text, ...notes) =>
  html("div", {}, html("dt", {}, name), html("dd", { class: "figure" }, text), notes.filter(Boolean).map((note) => html("dd", {}, note)));

export const withUnit = (text, { unit }) => (unit ? `${text} ${unit}` : text);

export function showSummary(portrait) {
  const { label, window, dated } = portrait;
  const latest = window && fact(`Latest ${label}`, withUnit(cell(window.latest), portrait), chartMoment(window.last, dated));
  setChildren(byId("summary"), [latest, forecastFact(portrait), scoreFact(portrait), learningFact(portrait)].filter(Boolean));
}

function forecastFact(portrait) {
  const { forecast: fan, dated } = portrait;
  if (!fan) return null;
  const number = (value) => rounded(value, (fan.upper[0] - fan.lower[0]) / 20);
  const chance = fan.level === null ? "Likely" : `${cell(100 * fan.level)}% likely`;
  const range = `${chance} ${number(fan.lower[0])} to ${number(fan.upper[0])}`;
  return fact("Forecast", withUnit(number(fan.forecast[0]), portrait), `For ${chartMoment(fan.times[0], dated)}`, range);
}

function scoreFact({ score: value, alerts, status }) {
  if (status === "silenced") return fact("Score", score(null), "It is not judged while it is silenced");
  if (value === null) return null;
  if (!alerts) return fact("Score", score(value), "Higher is less like the rest of its window");
  const isOpen = alerts.some(({ end }) => end === null);
  const state = value >= 1 ? "Unusual enough for an alert" : isOpen ? "Its alert has yet to close" : "No cause for an alert";
  return fact("Score", score(value), state, "0 is usual, and 1 opens an alert");
}

function learningFact({ status, window, unlearned = [] }) {
  if (status === "ok" && unlearned.length === 0) return null;
  const state = status === "ok" ? "still learning" : spaced(status);
  return fact("Status", state, ...(unlearned.length > 0 ? unlearned : [`${counted(window?.records ?? 0, "record")} so far`]));
}

/** Shows the first row of each operator's answer. */
export function showResults({ operators }) {
  const answered = operators.filter(({ rows }) => rows.length > 0);
  const entry = ({ operator, rows: [row] }) => {
    const cells = Object.entries(row).filter(([, value]) => value !== null);
    const part = ([name, value]) => html("dd", {}, html("span", { class: "faint" }, `${spaced(name)} `), cell(value, name));
    return html("div", {}, html("dt", {}, operator), cells.map(part));
  };
  byId("results").hidden = answered.length === 0;
  setChildren(byId("result-rows"), answered.map(entry));
}
