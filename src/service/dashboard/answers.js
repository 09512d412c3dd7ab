// A standing query's answer: curves for a density or a forecast, and otherwise a table.

import { byId, html, setPill, setText } from "./dom.js";
import { cell, count, counted, duration, keyName, spaced } from "./format.js";
import { drawPictures } from "./pictures.js";
import { setTable } from "./table.js";
import { LIVE, address } from "./view.js";

const MOST_ROWS = 200;
const MOST_CHARTS = 12;

/** A query in a few words. */
export function describe({ kind, value, key, group_by: tag, pool, operator }) {
  let scope = ["anomalies", "outliers", "alerts"].includes(kind) || pool ? "of the fleet" : "of each key";
  if (tag) scope = `by ${tag}`;
  if (key !== undefined) scope = `of ${keyName(String(key))}`;
  const subject = kind[0].toUpperCase() + kind.slice(1);
  return [subject, scope, value && `in ${[value].flat().join(", ")}`, operator && `(${operator})`].filter(Boolean).join(" ");
}

export function showNoAnswer(why) {
  showAnswer({ rows: [] });
  setText(byId("answer-note"), why);
}

export function showAnswer({ rows, behind }) {
  byId("behind").hidden = !behind;
  if (behind) setPill(byId("behind"), `${duration(behind.seconds)} behind`, "warn");
  const panels = curves(rows);
  drawPictures(byId("answer-charts"), panels.slice(0, MOST_CHARTS));
  const isDensity = panels.length > 0 && panels[0].y === "density";
  const listed = isDensity ? [] : rows.slice(0, MOST_ROWS);
  const names = [...new Set(listed.flatMap((row) => Object.keys(row)))];
  setTable(byId("answer"), listed, names.map((name) => [spaced(name), (row) => tableCell(row[name], name)]));

  const notes = [counted(rows.length, "row")];
  if (panels.length > MOST_CHARTS) notes.push(`${MOST_CHARTS} of ${count(panels.length)} curves are drawn`);
  if (listed.length > 0 && listed.length < rows.length) notes.push(`the first ${MOST_ROWS} are listed`);
  setText(byId("answer-note"), notes.join("; "));
}

function tableCell(value, name) {
  if (name !== "key") return html("td", { class: typeof value === "number" ? "number" : "" }, cell(value, name));
  return html("td", {}, html("a", { href: address({ page: "keys", key: value, value: null, ...LIVE }) }, keyName(value)));
}

/** A panel for each key or group, if the rows lie along one column or along time. */
function curves(rows) {
  const isDensity = (row) => typeof row.at === "number" && typeof row.density === "number";
  const isForecast = (row) => row.target_time != null && typeof row.forecast === "number";
  const groups = new Map();
  for (const row of rows.filter((row) => isDensity(row) || isForecast(row))) {
    const name = row.key ?? row.group ?? "The whole fleet";
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(row);
  }
  return [...groups].map(([name, group]) => ({ title: keyName(name), ...(isDensity(group[0]) ? densityPanel : forecastPanel)(group) }));
}

const layer = (mark, points) => ({ mark, label: "", series: 0, points: points.sort(([a], [b]) => a - b) });

function densityPanel(rows) {
  return { x: "at", y: "density", dated: false, layers: [layer("curve", rows.map((row) => [row.at, row.density]))] };
}

function forecastPanel(rows) {
  const dated = typeof rows[0].target_time === "string";
  const time = (row) => (dated ? Date.parse(row.target_time) : row.target_time);
  const edge = (name) => layer("line", rows.map((row) => [time(row), row[name]]));
  const bounds = ["lower", "upper"].map((name) => ({ ...edge(name), series: null }));
  return { x: null, y: "forecast", dated, layers: [...bounds, edge("forecast")] };
}
