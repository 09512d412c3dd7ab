// A pair of axes in SVG, and the marks that go on them.

import { dateTicks, numberTicks } from "./axis.js";
import { byId, html, setChildren, svg } from "./dom.js";

/** The width of a digit in a label, in pixels. */
const DIGIT = 7;

export class Chart {
  /** Fills the element `id`. `across` and `up` are ranges; `below` leaves pixels free under the marks. */
  constructor(id, title, { across, up, dated = false, isScaled = true, below = 0 }) {
    this.element = byId(id);
    const { clientWidth: width, clientHeight: height } = this.element;
    [this.top, this.bottom, this.right] = [8, height - 20 - below, width - 6];
    const levels = isScaled ? numberTicks(up, (this.bottom - this.top) / 38) : [];
    this.left = isScaled ? 10 + DIGIT * widest(levels) : 6;
    this.x = scale(across, [this.left, this.right]);
    this.y = scale(up, [this.bottom, this.top]);
    this.root = svg("svg", { width, height, role: "img", "aria-label": title });
    this.element.replaceChildren(this.root);

    const rule = (y) => this.add("line", { class: "grid", x1: this.left, x2: this.right, y1: y, y2: y });
    rule(this.bottom);
    for (const [level, label] of levels) {
      rule(this.y(level));
      this.add("text", { x: this.left - 8, y: this.y(level) + 4, "text-anchor": "end" }, label);
    }
    const ticks = (room) => (dated ? dateTicks : numberTicks)(across, Math.max(1, (this.right - this.left) / room));
    for (const [place, label] of ticks(Math.max(42, 28 + DIGIT * widest(ticks(42))))) {
      const [x, half] = [this.x(place), (DIGIT * label.length) / 2];
      if (x > half && x < width - half) this.add("text", { x, y: height - 4, "text-anchor": "middle" }, label);
    }
  }

  add(tag, attributes, ...children) {
    return this.root.appendChild(svg(tag, attributes, ...children));
  }

  /** It breaks where a number is lacking, and before an index unless that `follows`. A point on its own shows as a speck. */
  line(tone, xs, ys, follows = () => true) {
    const piece = (x, index) => {
      if (!Number.isFinite(ys[index])) return "";
      const point = this.point(x, ys[index]);
      return Number.isFinite(ys[index - 1]) && follows(index) ? `L${point}` : `M${point}h0`;
    };
    this.add("path", { class: `line ${tone}`, d: xs.map(piece).join("") });
  }

  band(tone, xs, lower, upper) {
    const isWhole = (_, index) => Number.isFinite(lower[index]) && Number.isFinite(upper[index]);
    const edge = (ys) => xs.map((x, index) => this.point(x, ys[index])).filter(isWhole);
    this.add("polygon", { class: `area ${tone}`, points: [...edge(upper), ...edge(lower).reverse()].join(" ") });
  }

  /** A line, filled down to zero. */
  curve(tone, xs, ys) {
    this.band(tone, xs, xs.map(() => 0), ys);
    this.line(tone, xs, ys);
  }

  dot(tone, x, y) {
    return Number.isFinite(y) ? this.add("circle", { class: `dot ${tone}`, cx: this.x(x), cy: this.y(y), r: 4 }) : null;
  }

  /** From `start` to `end`, and between two heights in pixels. */
  span(classes, start, end, top, bottom) {
    const x = Math.max(this.left, this.x(start));
    const width = Math.max(2, Math.min(this.right, this.x(end)) - x);
    this.add("rect", { class: classes, x, width, y: top, height: Math.max(0, bottom - top) });
  }

  point(x, y) {
    return `${this.x(x).toFixed(1)},${this.y(y).toFixed(1)}`;
  }
}

/** Each entry is a mark's classes and its meaning. */
export function legend(id, entries) {
  setChildren(byId(`${id}-legend`), entries.filter(Boolean).map(([classes, text]) => html("li", { class: classes }, text)));
}

/** Says why there is no chart. */
export function blank(id, why) {
  setChildren(byId(id), [html("p", { class: "empty" }, why)]);
  legend(id, []);
}

const widest = (ticks) => Math.max(0, ...ticks.map(([, label]) => label.length));

const scale = ([low, high], [from, to]) => (number) => from + ((number - low) / (high - low)) * (to - from);
