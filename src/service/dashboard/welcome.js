// What a job that has no keys yet shows: a command that feeds it, and why the latest post was refused.

import { hasToken } from "./api.js";
import { byId, setNote, setText } from "./dom.js";
import { isStarting, job, keyCount, onStatus } from "./health.js";

/** A word that a shell takes as it is. */
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function command() {
  const url = new URL("v1/records", location.href);
  if (job.sources.length > 1) url.searchParams.set("source", job.sources[0]);
  const token = hasToken() ? ' -H "Authorization: Bearer $KERNELFLOW_TOKEN"' : "";
  return `curl ${quoted(url.href)}${token} -d '{"sensor": "boiler", "temp": 71.5}'`;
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
