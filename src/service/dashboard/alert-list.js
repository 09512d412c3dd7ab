// Alerts as the items of a list, and the commands about them.

import { explain, send } from "./api.js";
import { byId, html, setChildren, setNote, setText } from "./dom.js";
import { duration, keyName, resultMoment, score } from "./format.js";
import { LiveList } from "./live-list.js";
import { LIVE, address, view } from "./view.js";

const COMMANDS = {
  acknowledge: {
    name: "Acknowledge",
    effect: "The alert is marked as seen. It stays open for as long as its fault lasts.",
    send: ({ id }, { note }) => send("POST", `alerts/${id}/acknowledge`, { note }),
  },
  false: {
    name: "Mark false",
    effect: "Its like will no longer alert on this key. A larger fault still will, as will a limit, a bound or a dead sensor.",
    send: ({ id }, { note }) => send("POST", `alerts/${id}/false`, { note }),
  },
  silence: {
    name: "Silence",
    effect: "This key's readings will be neither judged nor learned, and its open alert closes.",
    send: ({ key, operator }, { note, length }) => send("POST", "silences", { key, operator, note, for: length }),
  },
};

const listeners = [];

/** Calls `listener` after each command that the job has taken. */
export const onCommand = (listener) => listeners.push(listener);

export class AlertList extends LiveList {
  constructor(element, { showsKeys = false, hasActions = true }) {
    const fillItem = (item, alert) => fill(item, alert, showsKeys);
    super(element, { identify: (alert) => alert.id, create: () => create(hasActions), fill: fillItem });
  }
}

function create(hasActions) {
  const button = ([value, { name }]) => html("button", { class: "action", value }, name);
  return html("li", {}, html("a", {}), html("p", { class: "actions" }, hasActions ? Object.entries(COMMANDS).map(button) : []));
}

function fill(item, alert, showsKey) {
  const [link, actions] = item.children;
  const { id, key, reason, latest_reason: latest } = alert;
  item.className = alert.state === "open" ? "bad" : "";
  link.href = address({ page: "keys", key, value: null, ...LIVE, alert: id });
  link.setAttribute("aria-current", id === view.alert);
  const lines = [
    showsKey && html("p", { class: "name" }, keyName(key)),
    html("p", { class: "reason" }, reason),
    latest !== reason && html("p", { class: "latest-reason" }, html("span", { class: "faint" }, "Latest: "), latest),
    html("p", { class: "faint when" }, when(alert)),
    alert.acknowledged && html("p", { class: "verdict" }, verdict(alert)),
  ];
  setChildren(link, lines.filter(Boolean));
  for (const button of actions.children) {
    button.disabled = { acknowledge: alert.acknowledged, false: alert.false, silence: false }[button.value];
    button.onclick = () => confirm(COMMANDS[button.value], alert);
  }
}

function when({ state, opened, closed, seconds, peak, operator }) {
  const span = state === "open" ? `Open since ${resultMoment(opened)}` : `${resultMoment(opened)} to ${resultMoment(closed)}`;
  return [span, seconds > 0 && duration(seconds), peak !== null && `peak score ${score(peak)}`, operator].filter(Boolean).join(" · ");
}

function verdict(alert) {
  const words = alert.false ? "Marked false" : "Acknowledged";
  return alert.note ? `${words}: ${alert.note}` : words;
}

/** Says what a command does, asks for a note, and sends it. */
function confirm(command, alert) {
  const dialog = byId("command-dialog");
  const form = dialog.querySelector("form");
  form.reset();
  setText(byId("command-title"), `${command.name}: ${keyName(alert.key)}`);
  setText(byId("command-effect"), command.effect);
  setNote(byId("command-refusal"), "");
  byId("silence-length").hidden = command !== COMMANDS.silence;
  byId("cancel").onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    byId("confirm").disabled = true;
    try {
      await command.send(alert, Object.fromEntries(new FormData(form)));
      dialog.close();
      for (const listener of listeners) listener();
    } catch (error) {
      setNote(byId("command-refusal"), explain(error));
    }
    byId("confirm").disabled = false;
  };
  dialog.showModal();
}
