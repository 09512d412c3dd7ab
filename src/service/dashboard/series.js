// A key's records over time, with its alerts behind, its forecast ahead and its regimes below.

import { extent } from "./axis.js";
import { Chart, blank, legend } from "./chart.js";
import { regimeName, regimeTones } from "./distributions.js";
import { byId, setText } from "./dom.js";
import { count, millisPerUnit, rounded, zoneName } from "./format.js";
import { setReadings } from "./readout.js";
import { withUnit } from "./summary.js";
import { view } from "./view.js";

/** The height of the strip of regimes, and the least width of an expected range, in pixels. */
const STRIP = 6;
const EXPECTED_WIDTH = 36;
const NO_FAN = { times: [], forecast: [], lower: [], upper: [] };

/** The chart as it was last drawn, with its range of time, or null. */
export let drawn = null;
/** The range that the chart is being moved to, until the view has it. */
let moved = null;

export function setMoved(range) {
  moved = range;
}

export function clearSeries(why) {
  drawn = null;
  setReadings(null, []);
  blank(byId("series"), why);
}

/** Draws the view's range, or while it is being moved the range that it has come to. */
export function drawSeries(portrait) {
  const { dated, times, series, window, kept } = portrait;
  const span = moved ?? (view.from === null ? null : [view.from, view.until]);
  setText(byId("pause"), span || view.alert ? "Go live" : "Pause");
  for (const button of byId("moves").children) button.disabled = kept && button.value !== "pause";
  if (times.length === 0) return clearSeries("The window is empty");

  const isAtEnd = !kept && times.at(-1) === window.last && (span === null || span[1] > window.last);
  const fan = (isAtEnd && portrait.forecast) || NO_FAN;
  const across = span ?? timeRange([...times, ...fan.times], dated);
  const alerts = (portrait.alerts ?? []).filter(({ start, end }) => start <= across[1] && (end ?? Infinity) >= across[0]);
  const examined = alerts.find(({ id }) => id === view.alert) ?? alerts.find(({ end }) => end === null);
  const expected = examined?.column === portrait.value ? examined.expected : null;
  const up = extent([...series, ...fan.forecast, ...fan.lower, ...fan.upper, ...(expected ?? [])], 0.06);
  const regimes = portrait.regimes?.of ?? [];
  const outages = portrait.outages.map((index) => [times[index - 1], times[index]]);
  const layout = { across, up, outages, dated, isTime: true, below: regimes.length > 0 ? STRIP + 4 : 0 };
  const chart = new Chart(byId("series"), `${portrait.label} over time`, layout);
  drawn = { chart, across };

  for (const cut of chart.timeline.cuts) chart.span("area outage", cut, [chart.top, chart.bottom]);
  for (const { start, end } of alerts) {
    const ends = [Math.min(start, times.at(-1)), end ?? times.at(-1)];
    chart.span("area alert", ends, [chart.top, chart.bottom]);
    chart.span("solid alert", ends, [chart.top - 2, chart.top]);
  }
  if (expected) {
    const heights = [chart.y(expected[1] ?? up[1]), chart.y(expected[0] ?? up[0])];
    chart.span("area expected", [examined.start, examined.start], heights, EXPECTED_WIDTH);
  }
  const tones = regimeTones(portrait.regimes?.components ?? []);
  const follows = (index) => index > 0 && !portrait.outages.includes(index);
  drawStrip(chart, times, regimes.map((id) => tones.get(id)), follows);
  if (fan !== NO_FAN) drawFan(chart, fan, window);
  chart.line("records", times, series, follows);
  if (isAtEnd) chart.dot("records", window.last, window.latest);

  legend(byId("series-legend"), [
    ["line records", caption(portrait)],
    fan !== NO_FAN && ["line forecast", "Forecast"],
    fan !== NO_FAN && ["area forecast", fan.level === null ? "Interval" : `${Number((100 * fan.level).toFixed(3))}% interval`],
    alerts.length > 0 && ["area alert", "Alert"],
    expected && ["area expected", "Expected when it opened"],
    chart.timeline.cuts.length > 0 && ["area outage", "No records, not to scale"],
    ...[...tones].filter(([id]) => regimes.includes(id)).map(([id, tone]) => [tone, regimeName(id)]),
  ]);
  const isInRange = ({ time }) => across[0] <= time && time <= across[1];
  setReadings(chart, readings(portrait, alerts, fan, (up[1] - up[0]) / 200).filter(isInRange), dated);
}

/** A lone reading gets a minute on each side. */
function timeRange(times, dated) {
  const margin = 6e4 / millisPerUnit(times[0], dated);
  return times[0] === times.at(-1) && margin ? [times[0] - margin, times[0] + margin] : extent(times);
}

function caption({ label, unit, times, records, kept, dated }) {
  const parts = [unit ? `${label} in ${unit}` : label];
  if (millisPerUnit(times[0], dated)) parts.push(`by time in ${zoneName()}`);
  if (kept) parts.push("as kept with the alert");
  if (records > times.length) parts.push(`the extremes of ${count(records)} records`);
  return parts.join(", ");
}

/** The fan opens from the newest reading. */
function drawFan(chart, fan, { last, latest }) {
  const steps = [last, ...fan.times];
  chart.band("forecast", steps, [latest, ...fan.lower], [latest, ...fan.upper]);
  chart.line("forecast", steps, [latest, ...fan.forecast]);
}

function drawStrip(chart, times, tones, follows) {
  let start = 0;
  for (const [index, tone] of tones.entries()) {
    if (tones[index + 1] === tone && follows(index + 1)) continue;
    const ends = [times[follows(start) ? start - 1 : start], times[index]];
    if (tone) chart.span(`solid ${tone}`, ends, [chart.bottom + 4, chart.bottom + 4 + STRIP]);
    start = index + 1;
  }
}

/** The points that can be read out, with their words. A forecast is rounded to a `step`. */
function readings(portrait, alerts, fan, step) {
  const { times, series, label } = portrait;
  const past = times.map((time, index) => ({
    time,
    level: series[index],
    tone: "records",
    lines: () => [
      withUnit(`${label} ${series[index]}`, portrait),
      portrait.regimes?.of[index] != null && regimeName(portrait.regimes.of[index]),
      alerts.find(({ start, end }) => start <= time && time <= (end ?? Infinity))?.reason,
    ],
  }));
  const future = fan.times.map((time, index) => ({
    time,
    level: fan.forecast[index],
    tone: "forecast",
    lines: () => [
      withUnit(`Forecast ${rounded(fan.forecast[index], step)}`, portrait),
      `${rounded(fan.lower[index], step)} to ${rounded(fan.upper[index], step)}`,
    ],
  }));
  return [...past, ...future];
}
