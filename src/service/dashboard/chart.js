// A pair of axes in SVG, and the marks that go on them.

import { dateTicks, numberTicks } from "./axis.js";
import { html, setChildren, svg } from "./dom.js";
import { millisPerUnit } from "./format.js";
import { Timeline } from "./timeline.js";

/** The width of a digit in a label, in pixels. */
const DIGIT = 7;

export class Chart {
  /**
   * Fills an `element`. `across` and `up` are ranges, and `outages` lie within `across`, which `isTime` or is `dated` if it
   * counts milliseconds. `below` leaves pixels free under the marks.
   */
  constructor(element, title, { across, up, outages, dated = false, isTime = dated, isScaled = true, below = 0 }) {
    const { clientWidth: width, clientHeight: height } = element;
    this.element = element;
    this.top = 8;
    this.bottom = height - 20 - below;
    this.right = width - 6;
    const levels = isScaled ? numberTicks(up, (this.bottom - this.top) / 38) : [];
    this.left = isScaled ? 10 + DIGIT * widest(levels) : 6;
    this.timeline = new Timeline(across, outages);
    this.y = (number) => this.bottom + ((number - up[0]) / (up[1] - up[0])) * (this.top - this.bottom);
    this.root = svg("svg", { width, height, role: "img", "aria-label": title });
    element.replaceChildren(this.root);

    const frame = (tag, attributes, ...children) => this.root.append(svg(tag, attributes, ...children));
    const rule = (y) => frame("line", { class: "grid", x1: this.left, x2: this.right, y1: y, y2: y });
    rule(this.bottom);
    for (const [level, label] of levels) {
      rule(this.y(level));
      frame("text", { x: this.left - 8, y: this.y(level) + 4, "text-anchor": "end" }, label);
    }
    let taken = 0;
    for (const [place, label] of this.#ticks(isTime ? millisPerUnit(across[1], dated) : null)) {
      const [x, half] = [this.x(place), (DIGIT * label.length) / 2];
      if (x - half > taken && x + half < width) {
        frame("text", { x, y: height - 4, "text-anchor": "middle" }, label);
        taken = x + half;
      }
    }
    // An inner picture clips the marks to the axes.
    const clip = { x: this.left - 4, width: Math.max(0, width - this.left + 4), height };
    this.marks = this.root.appendChild(svg("svg", { ...clip, viewBox: `${clip.x} 0 ${clip.width} ${height}` }));
  }

  /** The labelled places across. They are dates if a unit has so many `millis`. */
  #ticks(millis) {
    return this.timeline.pieces.flatMap((range) => {
      const ticks = (room) => {
        const most = Math.max(1, (this.x(range[1]) - this.x(range[0])) / room);
        if (!millis) return numberTicks(range, most);
        return dateTicks(range.map((time) => time * millis), most).map(([time, label]) => [time / millis, label]);
      };
      return ticks(Math.max(42, 28 + DIGIT * widest(ticks(42))));
    });
  }

  x(number) {
    return this.left + this.timeline.place(number) * (this.right - this.left);
  }

  /** The place across, from 0 to 1, of a point on the screen. */
  placeAt(clientX) {
    return (clientX - this.element.getBoundingClientRect().left - this.left) / (this.right - this.left);
  }

  add(tag, attributes, ...children) {
    return this.marks.appendChild(svg(tag, attributes, ...children));
  }

  /** It breaks where a number is lacking, and before an index unless that `follows`. A point on its own shows as a speck. */
  line(tone, xs, ys, follows = () => true) {
    const isDrawn = (index) => Number.isFinite(xs[index]) && Number.isFinite(ys[index]);
    const piece = (x, index) => {
      if (!isDrawn(index)) return "";
      const point = this.point(x, ys[index]);
      return isDrawn(index - 1) && follows(index) ? `L${point}` : `M${point}h0`;
    };
    return this.add("path", { class: `line ${tone}`, d: xs.map(piece).join("") });
  }

  dots(tone, xs, ys) {
    this.line(tone, xs, ys, () => false).classList.add("dots");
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

  /** Each box is its left, bottom, right, top and opacity. Those of about one opacity share a path. */
  boxes(tone, boxes) {
    const paths = new Map();
    for (const [left, bottom, right, top, opacity] of boxes.filter((box) => box.every(Number.isFinite))) {
      const shade = opacity.toFixed(2);
      const path = `M${this.point(left, bottom)}H${this.x(right).toFixed(1)}V${this.y(top).toFixed(1)}H${this.x(left).toFixed(1)}z`;
      paths.set(shade, (paths.get(shade) ?? "") + path);
    }
    for (const [shade, d] of paths) this.add("path", { class: `solid boxes ${tone}`, "fill-opacity": shade, d });
  }

  dot(tone, x, y) {
    return Number.isFinite(y) ? this.add("circle", { class: `dot ${tone}`, cx: this.x(x), cy: this.y(y), r: 4 }) : null;
  }

  /** From `start` to `end` but at least so many pixels `wide`, and between two heights in pixels. */
  span(classes, [start, end], [top, bottom], wide = 2) {
    const [left, right] = [Math.max(this.left, this.x(start)), Math.min(this.right, this.x(end))];
    const width = Math.max(wide, right - left);
    if (left <= right) this.add("rect", { class: classes, x: (left + right - width) / 2, width, y: top, height: Math.max(1, bottom - top) });
  }

  point(x, y) {
    return `${this.x(x).toFixed(1)},${this.y(y).toFixed(1)}`;
  }
}

/** Each entry is a mark's classes and its meaning. */
export function legend(list, entries) {
  setChildren(list, entries.filter(Boolean).map(([classes, text]) => html("li", { class: classes }, text)));
}

/** Says why there is no chart. */
export function blank(element, why) {
  setChildren(element, [html("p", { class: "empty" }, why)]);
  legend(document.getElementById(`${element.id}-legend`), []);
}

const widest = (ticks) => Math.max(0, ...ticks.map(([, label]) => label.length));
