// The reading under the pointer or the finger, or the one that the keyboard has come to.

import { byId, html, setText } from "./dom.js";
import { chartMoment } from "./format.js";

const element = byId("series");
let chart = null;
let points = [];
let isDated = false;
/** What is pointed at, which outlives a redrawing: the `clientX` of a mouse, a `time`, or nothing. */
let target = null;
let marks = [];

export function setReadings(newChart, newPoints, dated) {
  chart = newChart;
  points = newPoints;
  isDated = dated;
  if (chart === null) target = null;
  show();
}

export function startReadout() {
  for (const type of ["pointerdown", "pointermove"]) {
    element.addEventListener(type, ({ clientX, pointerType }) => {
      if (chart === null) return;
      // A finger's reading stays once the finger is lifted, and moves on with its point.
      target = pointerType === "mouse" ? { clientX } : { time: chart.timeline.time(chart.placeAt(clientX)) };
      show();
    });
  }
  const dismiss = () => {
    target = null;
    show();
  };
  element.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && dismiss());
  document.addEventListener("pointerdown", (event) => element.contains(event.target) || dismiss(), { capture: true });
  element.addEventListener("blur", dismiss);
  element.addEventListener("focus", () => target === null && element.matches(":focus-visible") && moveTo(newest()));
  element.addEventListener("keydown", (event) => {
    const index = target === null ? newest() : nearest();
    const steps = { ArrowLeft: index - 1, ArrowRight: index + 1, PageUp: index - 10, PageDown: index + 10, Home: 0, End: newest() };
    if (event.key === "Escape") dismiss();
    if (!Object.hasOwn(steps, event.key) || event.shiftKey || event.altKey) return;
    event.preventDefault();
    moveTo(steps[event.key]);
  });
}

const newest = () => points.findLastIndex(({ tone }) => tone === "records");

function nearest() {
  const place = target.time === undefined ? chart.placeAt(target.clientX) : chart.timeline.place(target.time);
  const distances = points.map(({ time }) => Math.abs(chart.timeline.place(time) - place));
  return distances.indexOf(Math.min(...distances));
}

/** Goes to a point by the keyboard, and has a screen reader say it. */
function moveTo(index) {
  if (points.length === 0) return;
  const point = points[Math.min(Math.max(0, index), points.length - 1)];
  target = { time: point.time };
  setText(byId("reading"), [chartMoment(point.time, isDated), ...point.lines()].filter(Boolean).join(", "));
  show();
}

function show() {
  for (const mark of marks) mark?.remove();
  marks = [];
  if (target === null || points.length === 0) return;
  const { time, level, tone, lines } = points[nearest()];
  if (target.time !== undefined) target = { time };
  const texts = lines().filter(Boolean).map((line) => html("p", {}, line));
  const tooltip = html("div", { class: "tooltip" }, html("p", { class: "faint" }, chartMoment(time, isDated)), texts);
  const x = chart.x(time);
  const width = element.clientWidth;
  Object.assign(tooltip.style, x < width / 2 ? { left: `${x + 12}px` } : { right: `${width - x + 12}px` });
  marks = [
    chart.add("line", { class: "cursor", x1: x, x2: x, y1: chart.top, y2: chart.bottom }),
    chart.dot(tone, time, level),
    element.appendChild(tooltip),
  ];
}
