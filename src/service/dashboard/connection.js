// Whether what the page shows is current: the job's condition, and any request that is slow or has failed.

import { byId, setNote, setPill } from "./dom.js";

/** The page counts as stale once an answer has been awaited for this long. */
const STALE_MS = 2000;

/** For each part of the page: since when it has waited, and why its latest request failed. */
const waiting = new Map();
const failures = new Map();
let condition = ["Connecting", ""];
/** The part that asks for the job's condition. */
let reporter = null;

export function noteRequest(part) {
  if (!waiting.has(part)) waiting.set(part, performance.now());
}

export function noteAnswer(part, failure) {
  waiting.delete(part);
  if (failure) failures.set(part, failure);
  else failures.delete(part);
  show();
}

/** Takes what the job has said of itself to `part`. */
export function setCondition(part, text, tone) {
  reporter = part;
  condition = [text, tone];
  show();
}

function show() {
  if (byId("login").open) waiting.clear();
  // A job that is starting keeps the other parts waiting, so their failures are old ones or timeouts.
  const isStarting = ["Restoring", "Starting"].includes(condition[0]);
  const [failure] = isStarting ? [failures.get(reporter)] : failures.values();
  const waited = performance.now() - Math.min(...waiting.values());
  const isSlow = waited > STALE_MS && !isStarting;
  if (failure) {
    setPill(byId("condition"), "Offline", "bad");
    setNote(byId("trouble"), `${failure} Trying again.`);
  } else if (isSlow) {
    setPill(byId("condition"), "Not answering", "warn");
    setNote(byId("trouble"), `No answer for ${Math.floor(waited / 1000)} s, so what is shown may be out of date.`);
  } else {
    setPill(byId("condition"), ...condition);
    setNote(byId("trouble"), "");
  }
  document.body.classList.toggle("stale", Boolean(failure) || isSlow);
}

setInterval(show, 250);
