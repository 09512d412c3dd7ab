// Panels of plain shapes, as operators draw their own results.

import { extent } from "./axis.js";
import { Chart, legend } from "./chart.js";
import { html } from "./dom.js";

/** As many as the style sheet has. */
const COLOURS = 8;

/** For each mark, which of a point's numbers lie across, and which up. */
const AXES = { line: [[0], [1]], curve: [[0], [1]], dots: [[0], [1]], band: [[0], [1, 2]], boxes: [[0, 2], [1, 3]] };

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
    legend(entries, panel.layers.filter(({ label }) => label).map((layer) => [tone(layer), layer.label]));
  }
}

function drawPanel(element, title, { layers, dated }) {
  const along = (axis) => layers.flatMap(({ mark, points }) => points.flatMap((point) => AXES[mark][axis].map((at) => point[at])));
  const hasFloor = layers.some(({ mark }) => mark === "curve");
  const up = hasFloor ? [0, extent(along(1))[1]] : extent(along(1));
  const chart = new Chart(element, title, { across: extent(along(0)), up, dated });
  for (const layer of layers) {
    const column = (at) => layer.points.map((point) => point[at] ?? NaN);
    if (layer.mark === "boxes") chart.boxes(tone(layer), layer.points);
    else if (layer.mark === "band") chart.band(tone(layer), column(0), column(1), column(2));
    else chart[layer.mark](tone(layer), column(0), column(1));
  }
}
