// What a job that has no keys yet shows: a command that feeds it, and why the latest post was refused.

import { hasToken } from "./api.js";
import { byId, setNote, setText } from "./dom.js";
import { isStarting, job, keyCount, onStatus } from "./health.js";

const OPENED = new Date().toISOString();

/** A word that a shell takes as it is. */
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** A record with the columns that the job's options name. */
function record() {
  const { time, keys, values } = job.named_columns;
  const cells = (names, usual, cell) => (names.length > 0 ? names : usual).map((name) => [name, cell]);
  const all = [...cells(time, [], OPENED), ...cells(keys, ["sensor"], "boiler"), ...cells(values, ["temp"], 71.5)];
  return `{${all.map((cell) => cell.map((part) => JSON.stringify(part)).join(": ")).join(", ")}}`;
}

function command() {
  const url = new URL("v1/records", location.href);
  if (job.sources.length > 1) url.searchParams.set("source", job.sources[0]);
  const token = hasToken() ? ' -H "Authorization: Bearer $KERNELFLOW_TOKEN"' : "";
  return `curl ${quoted(url.href)}${token} -d ${quoted(record())}`;
}

export function startWelcome() {
  onStatus(() => {
    byId("welcome").hidden = isStarting() || keyCount() > 0;
    setText(byId("command"), command());
    setNote(byId("refusal"), job.last_refusal && `The latest post was refused: ${job.last_refusal}`);
  });
  byId("copy").addEventListener("click", async () => {
    // Only a secure page has the clipboard, so the command is selected as well.
    getSelection().selectAllChildren(byId("command"));
    await navigator.clipboard?.writeText(byId("command").textContent).catch(() => {});
  });
}
