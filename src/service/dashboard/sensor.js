// One key: asks for all that is known of it, and hands that to the parts that show it.

import { AlertList, onCommand } from "./alert-list.js";
import { poll, route } from "./api.js";
import { blank } from "./chart.js";
import { drawDensity, drawRegimes } from "./distributions.js";
import { byId, html, markChoice, onChoice, setChildren, setNote, setPill, setText } from "./dom.js";
import { chartMoment, keyName } from "./format.js";
import { askHealth, isRestoring, isStarting, job, keyCount, onStatus } from "./health.js";
import { startNavigation } from "./navigation.js";
import { drawPictures } from "./pictures.js";
import { startReadout } from "./readout.js";
import { clearSeries, drawSeries } from "./series.js";
import { showResults, showSummary } from "./summary.js";
import { LIVE, go, onView, view } from "./view.js";

/** More records than any window has. */
const ALL_RECORDS = 1e9;

const allAlerts = new AlertList(byId("alerts"), { hasActions: false });
const concern = new AlertList(byId("concern"), {});

let portrait = null;
let pictures = [];
/** The column to show unless one is chosen: that of the alert last looked at, or of one that is open. */
let columnAtFault = null;
let askPortrait;
/**
 * A key may be absent only because the job has just restarted. So a first refusal is "doubted" until the job says that it is
 * ready, and the portrait is then "asked again". Only a second one is believed, and becomes the `refusal`.
 */
let doubt = null;
let refusal = null;

/** A function that gives what to ask of the chosen key, while there is one on show. */
const aboutKey = (path) => () => (view.page === "keys" && view.key !== null ? path() : null);

function portraitRoute() {
  const { key, from, until, alert } = view;
  const value = view.value ?? (alert === null ? columnAtFault : null);
  return route("portrait", { key, value, from, until, alert, records: view.records === "all" ? ALL_RECORDS : view.records });
}

export function startSensor() {
  // The portrait tells why a key is absent.
  const ignore = () => {};
  askPortrait = poll(aboutKey(portraitRoute), showPortrait, refuse);
  const askAlerts = poll(aboutKey(() => route("alerts", { key: view.key })), showAlerts, ignore);
  const askPictures = poll(aboutKey(() => route("pictures", { key: view.key })), showPictures, ignore);
  const askResults = poll(aboutKey(resultsRoute), showResults, ignore);

  onView(["key"], begin);
  onView(["page", "key", "value", "records", "from", "until", "alert"], () => {
    markChoice(byId("range"), view.from === null && view.alert === null ? view.records : null);
    askPortrait();
  });
  onView(["page", "key", "alert"], () => {
    concern.release();
    askAlerts();
  });
  onView(["page", "key"], () => {
    askPictures();
    askResults();
  });
  onStatus(() => {
    if (doubt !== null && isStarting()) {
      doubt = "doubted";
      refusal = null;
    } else if (doubt === "doubted") {
      doubt = "asked again";
      askPortrait();
    }
    showPresence();
  });
  onCommand(askAlerts);

  onChoice(byId("values"), (value) => go({ value }));
  onChoice(byId("range"), (records) => go({ records, ...LIVE }));
  for (const list of [byId("keys"), byId("alerts"), byId("fleet-alerts")]) list.addEventListener("click", reveal);
  startNavigation(() => portrait);
  startReadout();
  new ResizeObserver(draw).observe(byId("series"));
  addEventListener("resize", () => drawPictures(byId("pictures"), pictures));
}

/** A browser would resolve a key that is only dots as a part of the path. */
const resultsRoute = () => (/^\.\.?$/.test(view.key) ? null : `keys/${encodeURIComponent(view.key)}`);

/** Brings the key into sight once a link to it has been followed. On a narrow screen it lies below the list. */
function reveal({ target }) {
  if (target.closest("a")) setTimeout(() => byId("sensor").scrollIntoView({ block: "start" }));
}

/** Nothing of the key before may stay under the new one's name. */
function begin() {
  portrait = null;
  columnAtFault = null;
  doubt = null;
  refusal = null;
  showPictures({ panels: [] });
  showResults({ operators: [] });
  allAlerts.clear();
  concern.clear();
  setText(byId("key"), keyName(view.key ?? ""));
  for (const id of ["state", "held", "values", "no-alerts", "lost-alert"]) byId(id).hidden = true;
  setChildren(byId("summary"), []);
  clearSeries("Loading");
  for (const id of ["density", "regimes"]) blank(byId(id), "Loading");
  showPresence();
}

function refuse(error) {
  portrait = null;
  if (doubt === null) {
    doubt = "doubted";
    askHealth();
  } else if (doubt === "asked again") {
    refusal = error;
    showPresence();
  }
}

function showPresence() {
  let why = null;
  if (isStarting() && portrait === null && job !== null) {
    why = isRestoring() ? "Restoring the keys from the checkpoint." : "The job is starting.";
  } else if (refusal && keyCount() > 0) {
    why = refusal.status === 404 ? `This job has no key ${view.key}.` : `There is no chart: ${refusal.message}.`;
  }
  setNote(byId("absent"), why);
  byId("sensor").hidden = view.key === null || why !== null || refusal !== null;
}

function showPortrait(answer) {
  if (view.alert !== null) {
    columnAtFault = answer.value;
  } else if (view.value === null && columnAtFault === null) {
    columnAtFault = answer.alerts?.find(({ end, column }) => end === null && answer.values.includes(column))?.column ?? null;
    if (columnAtFault !== null && columnAtFault !== answer.value) return askPortrait();
  }
  // The view may have changed though the answer has not.
  if (JSON.stringify(answer) === JSON.stringify(portrait)) return drawSeries(portrait);
  portrait = answer;
  doubt = null;
  refusal = null;
  showPresence();
  const { values, value, dated, alerts, held } = portrait;
  setPill(byId("state"), "Alert", "bad");
  byId("state").hidden = !alerts?.some(({ end }) => end === null);
  byId("held").hidden = held === undefined;
  if (held !== undefined) setPill(byId("held"), `A reading dated ${chartMoment(held, dated)} is held`, "warn");

  const button = (name) => html("button", { class: "text", value: name, "aria-pressed": name === value }, name);
  setChildren(byId("values"), values.map(button));
  byId("values").hidden = values.length < 2;
  setNote(byId("no-alerts"), alerts ? alerts.length === 0 && "None" : `No monitor watches ${value}`);
  showSummary(portrait);
  draw();
}

/** The alert that is being looked at comes first on the page, or else any that is open. */
function showAlerts({ alerts }) {
  allAlerts.show(alerts);
  const chosen = alerts.filter(({ id }) => id === view.alert);
  setNote(byId("lost-alert"), view.alert !== null && chosen.length === 0 && !isStarting() && "That alert is no longer kept.");
  concern.show(view.alert !== null ? chosen : alerts.filter(({ state }) => state === "open"));
}

function showPictures({ panels }) {
  if (JSON.stringify(panels) === JSON.stringify(pictures)) return;
  pictures = panels;
  drawPictures(byId("pictures"), pictures);
}

function draw() {
  if (!portrait || view.page !== "keys") return;
  drawSeries(portrait);
  drawDensity(portrait);
  drawRegimes(portrait);
}
