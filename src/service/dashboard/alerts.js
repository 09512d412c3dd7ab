// The page of all the fleet's alerts, and of its silences.

import { AlertList, onCommand } from "./alert-list.js";
import { explain, poll, route, send } from "./api.js";
import { byId, html, markChoice, onChoice, setText } from "./dom.js";
import { count, counted, keyName, resultMoment } from "./format.js";
import { isStarting } from "./health.js";
import { setTable, words } from "./table.js";
import { go, onView, view } from "./view.js";

const PAGE = 50;
const MOST = 1000;

const list = new AlertList(byId("fleet-alerts"), { showsKeys: true });
/** The latest answer for each state. The open alerts are asked for apart, since one may be older than many that have closed. */
const answers = { open: null, closed: null };
let limit = PAGE;

export function startAlerts() {
  const askFor = (state) => {
    const isWanted = () => view.page === "alerts" && (state === "open" || view.state === "all");
    return poll(() => (isWanted() ? route("alerts", { state, limit }) : null), (answer) => show(state, answer));
  };
  const askSilences = poll(() => (view.page === "alerts" ? "silences" : null), showSilences);
  const asks = [askFor("open"), askFor("closed"), askSilences];
  const renew = () => {
    list.release();
    for (const ask of asks) ask();
  };
  onView(["page", "state"], () => {
    markChoice(byId("alert-state"), view.state);
    setText(byId("alerts-shown"), "Loading");
    limit = PAGE;
    renew();
  });
  onCommand(renew);
  onChoice(byId("alert-state"), (state) => go({ state }));
  byId("more-alerts").addEventListener("click", () => {
    limit = Math.min(2 * limit, MOST);
    renew();
  });
  byId("silences").addEventListener("click", async ({ target }) => {
    if (!target.matches("button")) return;
    await send("DELETE", `silences/${target.value}`).then(renew, (error) => setText(target, explain(error)));
  });
}

function show(state, answer) {
  answers[state] = isStarting() ? null : answer;
  const wanted = view.state === "all" ? [answers.open, answers.closed] : [answers.open];
  if (wanted.includes(null)) return;
  // An alert that has just closed may be in both answers.
  const alerts = [...new Map(wanted.flatMap(({ alerts }) => alerts).map((alert) => [alert.id, alert])).values()];
  const matching = wanted.reduce((sum, { matching }) => sum + matching, 0);
  list.show(alerts);
  const all = `${counted(matching, "alert")}, ${count(answers.open.matching)} open`;
  setText(byId("alerts-shown"), alerts.length < matching ? `${count(alerts.length)} of ${all}` : all);
  byId("more-alerts").hidden = alerts.length >= matching || limit >= MOST;
}

function showSilences({ silences }) {
  const chosen = ({ key, pattern, tags }) => [key === null ? null : keyName(key), pattern, ...Object.entries(tags).map((tag) => tag.join(" "))];
  byId("silenced").hidden = silences.length === 0;
  setTable(byId("silences"), silences, [
    ["Keys", (silence) => words(chosen(silence).filter(Boolean).join(", "))],
    ["Operator", ({ operator }) => words(operator)],
    ["From", ({ from }) => words(from === null ? "at once" : resultMoment(from))],
    ["Until", ({ until }) => words(resultMoment(until))],
    ["Note", ({ note }) => words(note)],
    ["", ({ id }) => html("td", {}, html("button", { class: "action", value: id }, "End it"))],
  ]);
}
