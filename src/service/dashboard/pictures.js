// Panels of plain shapes, as operators draw their own results.

import { extent } from "./axis.js";
import { Chart, legend } from "./chart.js";
import { html } from "./dom.js";

/** As many as the style sheet has. */
const COLOURS = 8;

/** For each mark, which of a point's numbers lie across, and which up. */
const AXES = { line: [[0], [1]], curve: [[0], [1]], dots: [[0], [1]], band: [[0], [1, 2]], boxes: [[0, 2], [1, 3]] };

const LEGEND_MARKS = { line: "line", band: "area" };

const tone = ({ series }) => (series === null ? "reference" : `regime-${series % COLOURS}`);

/** Fills a `container` with a card for each of the `panels`. */
export function drawPictures(container, panels) {
  container.hidden = panels.length === 0;
  const card = ({ title, operator, x, y }) =>
    html(
      "section",
      { class: "card stack" },
      html("h2", { class: "name" }, title ?? `${operator}: ${y} against ${x ?? "time"}`),
      html("div", { class: "chart medium" }),
      html("ul", { class: "legend" }),
    );
  container.replaceChildren(...panels.map(card));
  for (const [index, panel] of panels.entries()) {
    const [title, element, entries] = container.children[index].children;
    drawPanel(element, title.textContent, panel);
    legend(entries, panel.layers.filter(({ label }) => label).map((layer) => [`${LEGEND_MARKS[layer.mark] ?? ""} ${tone(layer)}`, layer.label]));
  }
}

function drawPanel(element, title, { layers, x, dated }) {
  const along = (axis, some) => some.flatMap(({ mark, points }) => points.flatMap((point) => AXES[mark][axis].map((at) => point[at])));
  const hasFloor = layers.some(({ mark }) => mark === "curve");
  const [low, high] = extent(along(1, layers));
  // A band may be vast where there are no records, so it is cut off not far from the other marks.
  const [lowest, highest] = extent(along(1, layers.filter(({ mark }) => mark !== "band")), 0.5);
  const up = hasFloor ? [0, high] : [Math.max(low, lowest), Math.min(high, highest)];
  const within = (number) => Math.min(Math.max(number, up[0]), up[1]);
  const chart = new Chart(element, title, { across: extent(along(0, layers)), up, dated, isTime: x === null });
  for (const layer of layers) {
    const column = (at) => layer.points.map((point) => point[at] ?? NaN);
    if (layer.mark === "boxes") chart.boxes(tone(layer), layer.points);
    else if (layer.mark === "band") chart.band(tone(layer), column(0), column(1).map(within), column(2).map(within));
    else chart[layer.mark](tone(layer), column(0), column(1));
  }
}
