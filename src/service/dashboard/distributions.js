// A key's density against its reference, and the components of its mixture.

import { extent } from "./axis.js";
import { Chart, blank, legend } from "./chart.js";
import { byId } from "./dom.js";
import { rounded } from "./format.js";

/** As many as the style sheet has. */
const COLOURS = 8;
/** A component is drawn at these distances from its mean, in standard deviations. */
const DEVIATIONS = Array.from({ length: 65 }, (_, index) => (index - 32) / 10);
/** A component with less weight than this may be a needle, so it is drawn not much taller than the others. */
const MAJOR_WEIGHT = 0.1;

/** The class of each component. It keeps its colour as others come and go, unless an older one has that colour. */
export function regimeTones(components) {
  const colours = new Map();
  for (const id of components.map(({ component }) => component).sort((a, b) => a - b)) {
    const choices = Array.from({ length: COLOURS }, (_, skipped) => `regime-${(id + skipped) % COLOURS}`);
    colours.set(id, choices.find((choice) => ![...colours.values()].includes(choice)) ?? choices[0]);
  }
  return colours;
}

export const regimeName = (component) => `Regime ${component}`;

export function drawDensity({ density, value }) {
  if (!density) return blank(byId("density"), "Too few records so far");
  const { at, now, reference } = density;
  const chart = heights("density", `The density of ${value}`, at, [...now, ...(reference ?? [])]);
  if (reference) chart.curve("reference", at, reference);
  chart.curve("now", at, now);
  legend(byId("density-legend"), [["now", "Now"], reference && ["reference", "Reference"]]);
}

export function drawRegimes({ regimes, value }) {
  if (!regimes?.components.length) return blank(byId("regimes"), "Too few records so far");
  const tones = regimeTones(regimes.components);
  const major = regimes.components.filter(({ weight }) => weight >= MAJOR_WEIGHT);
  const ceiling = 1.5 * Math.max(0, ...major.map(({ weight, sd }) => weight / sd)) || Infinity;
  const curves = regimes.components.map(({ component, weight, mean, sd }) => ({
    tone: tones.get(component),
    xs: DEVIATIONS.map((z) => mean + z * sd),
    ys: DEVIATIONS.map((z) => Math.min(ceiling, weight / sd) * Math.exp(-0.5 * z * z)),
    label: `${rounded(mean, sd / 5)} ± ${rounded(sd, sd / 5)} (${Math.round(100 * weight) || "<1"}%)`,
  }));
  const chart = heights("regimes", `The regimes of ${value}`, curves.flatMap(({ xs }) => xs), curves.flatMap(({ ys }) => ys));
  for (const { tone, xs, ys } of curves) chart.curve(tone, xs, ys);
  legend(byId("regimes-legend"), curves.map(({ tone, label }) => [tone, label]));
}

/** A density's height says little, so that axis has no scale. */
const heights = (id, title, xs, ys) => new Chart(byId(id), title, { across: extent(xs), up: [0, extent([0, ...ys])[1]], isScaled: false });
