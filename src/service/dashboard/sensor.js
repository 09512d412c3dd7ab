// One key: its charts, and its latest alerts.

import { drawDensity, drawRegimes } from "./distributions.js";
import { byId, html, onChoice, setChildren, setPill, setText } from "./dom.js";
import { keyName, moment } from "./format.js";
import { drawSeries } from "./series.js";

let portrait = null;
let records = Number(byId("range").querySelector("[aria-pressed=true]").value);

export function watchSensor(chooseValue) {
  onChoice(byId("values"), chooseValue);
  onChoice(byId("range"), (choice) => {
    records = Number(choice);
    draw();
  });
  const observer = new ResizeObserver(draw);
  for (const chart of document.querySelectorAll(".chart")) observer.observe(chart);
}

export function showSensor(answer) {
  if (JSON.stringify(answer) === JSON.stringify(portrait)) return;
  portrait = answer;
  const { key, values, value, dated } = portrait;
  const [alerts, none] = portrait.alerts ? [portrait.alerts, "None"] : [[], `No monitor watches ${value}`];
  [byId("sensor").hidden, byId("absent").hidden] = [false, true];
  setText(byId("key"), keyName(key));
  byId("key").title = key;
  setPill(byId("state"), "Alert", "bad");
  byId("state").hidden = !alerts.some(({ end }) => end == null);
  byId("held").hidden = portrait.held == null;
  if (portrait.held != null) setPill(byId("held"), `A reading dated ${moment(portrait.held, dated)} is held`, "warn");

  const button = (name) => html("button", { class: "text", value: name, "aria-pressed": name === value }, name);
  setChildren(byId("values"), values.map(button));
  byId("values").hidden = values.length < 2;

  const entry = ({ start, end, reason }) => {
    const when = end == null ? `Open since ${moment(start, dated)}` : moment(start, dated);
    return html("li", { class: end == null ? "bad" : "" }, html("p", {}, reason), html("p", { class: "faint" }, when));
  };
  const entries = alerts.toSorted((a, b) => b.start - a.start).map(entry);
  setChildren(byId("alerts"), entries.length > 0 ? entries : [html("li", { class: "empty" }, none)]);
  byId("unlearned").hidden = portrait.unlearned == null;
  setText(byId("unlearned"), `Still learning: ${portrait.unlearned?.join("; ")}`);
  draw();
}

export function showNoSensor(why) {
  portrait = null;
  [byId("sensor").hidden, byId("absent").hidden] = [true, false];
  setText(byId("absent"), why);
}

function draw() {
  if (!portrait) return;
  drawSeries(portrait, records);
  drawDensity(portrait);
  drawRegimes(portrait);
}
