// A key's records over time, with its alerts behind, its forecast ahead and its regimes below.

import { extent } from "./axis.js";
import { Chart, blank, legend } from "./chart.js";
import { regimeName, regimeTones } from "./distributions.js";
import { byId, html } from "./dom.js";
import { moment, rounded } from "./format.js";

/** The height of the strip of regimes, in pixels. */
const STRIP = 6;
/** A gap is left blank if it is this many times what nine steps in ten stay within. */
const OUTAGE = 8;

/** Where the pointer is, in pixels from the chart's left. It outlives a redrawing. */
let pointer = null;
let describe = () => {};

for (const type of ["pointermove", "pointerdown", "pointerleave"]) {
  byId("series").addEventListener(type, ({ clientX, currentTarget }) => {
    pointer = type === "pointerleave" ? null : clientX - currentTarget.getBoundingClientRect().left;
    describe();
  });
}

export function drawSeries(portrait, records) {
  const { dated, value, forecast } = portrait;
  const [times, series, regimes] = [portrait.times, portrait.series, portrait.regimes?.of ?? []].map((all) => all.slice(-records));
  describe = () => {};
  if (times.length === 0) return blank("series", "The window is empty");

  const ahead = forecast ?? { times: [], forecast: [], lower: [], upper: [] };
  const across = extent([...times, ...ahead.times]);
  const up = extent([...series, ...ahead.forecast, ...ahead.lower, ...ahead.upper], 0.06);
  const chart = new Chart("series", `${value} over time`, { across, up, dated, below: regimes.length > 0 ? STRIP + 4 : 0 });

  const now = times.at(-1);
  const alerts = (portrait.alerts ?? []).filter(({ end }) => end == null || end >= times[0]);
  for (const { start, end } of alerts) {
    const ends = [Math.min(start, now), end ?? now];
    chart.span("area alert", ...ends, chart.top, chart.bottom);
    chart.span("solid alert", ...ends, chart.top - 2, chart.top);
  }
  const tones = regimeTones(portrait.regimes?.components ?? []);
  const follows = continuity(times);
  drawStrip(chart, times, regimes.map((id) => tones.get(id)), follows);
  // The fan opens from the newest reading.
  const newest = series.findLastIndex(Number.isFinite);
  if (forecast) {
    const [steps, from] = [[times[newest] ?? now, ...forecast.times], (numbers) => [series[newest], ...numbers]];
    chart.band("forecast", steps, from(forecast.lower), from(forecast.upper));
    chart.line("forecast", steps, from(forecast.forecast));
  }
  chart.line("records", times, series, follows);
  chart.dot("records", times[newest], series[newest]);
  legend("series", [
    ["line records", dated ? `${value}, by time in UTC` : value],
    forecast && ["line forecast", "Forecast"],
    forecast && ["area forecast", "Interval"],
    alerts.length > 0 && ["area alert", "Alert"],
    ...[...tones].filter(([id]) => regimes.includes(id)).map(([id, tone]) => [tone, regimeName(id)]),
  ]);

  const number = (value) => rounded(value, (up[1] - up[0]) / 200);
  const past = times.map((time, index) => ({
    time,
    level: series[index],
    tone: "records",
    lines: () => [
      `${value} ${series[index] ?? "missing"}`,
      regimes[index] != null && regimeName(regimes[index]),
      alerts.find(({ start, end }) => start <= time && time <= (end ?? now))?.reason,
    ],
  }));
  const future = ahead.times.map((time, index) => ({
    time,
    level: ahead.forecast[index],
    tone: "forecast",
    lines: () => [`Forecast ${number(ahead.forecast[index])}`, `${number(ahead.lower[index])} to ${number(ahead.upper[index])}`],
  }));
  describe = describer(chart, [...past, ...future], dated);
  describe();
}

/** A function that tells whether a record follows the one before it without an outage. */
function continuity(times) {
  const steps = times.map((time, index) => time - times[index - 1]).filter((step) => step > 0).sort((a, b) => a - b);
  const longest = OUTAGE * (steps[Math.floor(0.9 * (steps.length - 1))] ?? 0);
  return (index) => times[index] - times[index - 1] <= longest;
}

function drawStrip(chart, times, tones, follows) {
  let start = 0;
  tones.forEach((tone, index) => {
    if (tones[index + 1] === tone && follows(index + 1)) return;
    const ends = [times[follows(start) ? start - 1 : start], times[index]];
    if (tone) chart.span(`solid ${tone}`, ...ends, chart.bottom + 4, chart.bottom + 4 + STRIP);
    start = index + 1;
  });
}

/** A function that marks and describes the point nearest to the pointer. */
function describer(chart, points, dated) {
  let marks = [];
  return () => {
    for (const mark of marks.splice(0)) mark?.remove();
    if (pointer === null) return;
    const distance = ({ time }) => Math.abs(chart.x(time) - pointer);
    const { time, level, tone, lines } = points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
    const texts = lines().filter(Boolean).map((line) => html("p", {}, line));
    const tooltip = html("div", { class: "tooltip" }, html("p", { class: "faint" }, moment(time, dated)), texts);
    const [x, width] = [chart.x(time), chart.element.clientWidth];
    Object.assign(tooltip.style, x < width / 2 ? { left: `${x + 12}px` } : { right: `${width - x + 12}px` });
    marks = [
      chart.add("line", { class: "cursor", x1: x, x2: x, y1: chart.top, y2: chart.bottom }),
      chart.dot(tone, time, level),
      chart.element.appendChild(tooltip),
    ];
  };
}
