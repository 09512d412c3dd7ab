// Zooming, panning and pausing: by buttons, by the keyboard, by dragging and the wheel, and by two fingers.

import { byId, onChoice } from "./dom.js";
import { drawSeries, drawn, setMoved } from "./series.js";
import { LIVE, amend, go, onView, view } from "./view.js";

/** Each move, as the places on the present axis that become its ends. */
const MOVES = { earlier: [-0.5, 0.5], later: [0.5, 1.5], in: [0.25, 0.75], out: [-0.5, 1.5] };
const KEYS = { ArrowLeft: "earlier", ArrowRight: "later", "+": "in", "=": "in", "-": "out", " ": "pause" };
/** Zooming in stops at about so many records. */
const FEWEST_RECORDS = 8;
/** A mouse must move so many pixels before it drags. */
const DRAG_PIXELS = 4;
/** The view follows a gesture this often at most, since browsers limit changes of the address. */
const SETTLE_MS = 150;
/** A longer range has whole numbers for its ends, which keeps its address short. */
const WHOLE_ENDS = 1000;

const element = byId("series");
/** Gives the portrait that is on show. */
let portraitOf;
let settling;

export function startNavigation(portrait) {
  portraitOf = portrait;
  onChoice(byId("moves"), move);
  element.addEventListener("keydown", (event) => {
    const isMove = Object.hasOwn(KEYS, event.key) && (event.shiftKey || !event.key.startsWith("Arrow"));
    if (!isMove || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    move(KEYS[event.key]);
  });
  element.addEventListener("wheel", turnWheel, { passive: false });
  element.addEventListener("dblclick", () => go(LIVE));
  followPointers();
  onView(["key", "records", "from", "until", "alert"], endPreview);
}

function move(name) {
  if (name === "pause" && (view.from !== null || view.alert !== null)) return go(LIVE);
  if (drawn === null) return;
  if (name === "pause") commit(drawn.across);
  else preview(drawn.chart.timeline, MOVES[name]);
}

/** The wheel alone scrolls the page. With Ctrl, as a touchpad's pinch has too, it zooms. */
function turnWheel(event) {
  if (drawn === null || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  const centre = drawn.chart.placeAt(event.clientX);
  const factor = Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 150);
  preview(drawn.chart.timeline, [centre - centre * factor, centre + (1 - centre) * factor]);
}

/** A mouse drags the chart, and two fingers drag and stretch it. One finger only reads it. */
function followPointers() {
  /** For each pointer that is down, where it began and where it is. */
  const pointers = new Map();
  let chart = null;
  element.addEventListener("pointerdown", ({ pointerId, clientX, button }) => {
    if (drawn === null || button !== 0) return;
    element.setPointerCapture(pointerId);
    chart = drawn.chart;
    pointers.set(pointerId, { now: clientX });
    for (const pointer of pointers.values()) pointer.began = pointer.now;
  });
  element.addEventListener("pointermove", ({ pointerId, clientX, pointerType }) => {
    if (!pointers.has(pointerId) || drawn === null) return;
    pointers.get(pointerId).now = clientX;
    const [first, second] = pointers.values();
    const isDrag = pointerType === "mouse" && Math.abs(first.now - first.began) > DRAG_PIXELS;
    if (!second && !isDrag) return;
    const stretch = second ? (second.began - first.began) / (second.now - first.now) : 1;
    const start = chart.placeAt(first.began) - chart.placeAt(first.now) * stretch;
    if (stretch > 0 && Number.isFinite(stretch)) preview(chart.timeline, [start, start + stretch]);
  });
  for (const type of ["pointerup", "pointercancel"]) {
    element.addEventListener(type, ({ pointerId }) => pointers.delete(pointerId));
  }
}

/** Draws the range between two `places` of a `timeline` with the records at hand, and soon asks for its own. */
function preview(timeline, places) {
  const portrait = portraitOf();
  if (!portrait?.window || portrait.kept) return;
  const { first, last, records } = portrait.window;
  const end = Math.max(last, portrait.forecast?.times.at(-1) ?? last);
  let [from, until] = places.map((place) => timeline.time(place));
  const isZoomingIn = places[1] - places[0] < 1;
  if (first === end || (isZoomingIn && Math.min(records, portrait.records) <= FEWEST_RECORDS)) return;
  // The range keeps its length at the window's ends.
  const length = Math.min(until - from, end - first);
  from = Math.min(Math.max(from, first), end - length);
  until = from + length;
  if (!(from < until)) return;
  endPreview();
  setMoved([from, until]);
  drawSeries(portrait);
  settling = setTimeout(commit, SETTLE_MS, [from, until]);
}

function endPreview() {
  clearTimeout(settling);
  setMoved(null);
}

/** Only the first move away from the live view is a step for Back. */
function commit([from, until]) {
  endPreview();
  const range = until - from > WHOLE_ENDS ? { from: Math.floor(from), until: Math.ceil(until) } : { from, until };
  if (view.from === null) go(range);
  else amend(range);
}
