// The ranked list of keys. The service searches and ranks, so the page only holds the first few.

import { byId, html, onChoice, setText } from "./dom.js";
import { count, counted, keyName, score } from "./format.js";

const PAGE = 100;
const MOST = 1000;
/** The list holds still for this long after the pointer moves over it, so that a click hits what it aimed at. */
const STILL_MS = 1200;

const [list, search] = [byId("keys"), byId("search")];
let [order, limit, stillUntil] = ["score", PAGE, 0];
/** The list's items, by key. */
let items = new Map();

export const fleetQuery = () => ({ search: search.value, order, limit });

export function watchFleet(ask) {
  const renew = (rows) => {
    [limit, stillUntil] = [rows, 0];
    if (rows === PAGE) list.scrollTop = 0;
    ask();
  };
  search.addEventListener("input", () => renew(PAGE));
  byId("more").addEventListener("click", () => renew(Math.min(2 * limit, MOST)));
  onChoice(byId("order"), (choice) => {
    order = choice;
    renew(PAGE);
  });
  list.addEventListener("pointermove", ({ movementX, movementY }) => {
    if (movementX || movementY) stillUntil = performance.now() + STILL_MS;
  });
}

export function showFleet({ total, matching, keys }) {
  if (performance.now() < stillUntil) return;
  const [old, focused] = [items, document.activeElement];
  // A monitor opens an alert at a score of 1. Other scores have no such mark, so the highest fills its gauge.
  const full = Math.max(1, ...keys.map((row) => (row.alert ? 0 : row.score)));
  items = new Map(keys.map((row) => [row.key, filled(old.get(row.key) ?? item(row.key), row, full)]));
  for (const [key, element] of old) if (!items.has(key)) element.remove();
  let next = list.firstChild;
  for (const element of items.values()) {
    if (element === next) next = next.nextSibling;
    else list.insertBefore(element, next);
  }
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });

  const all = search.value ? `${count(matching)} matching, among ${counted(total, "key")}` : counted(total, "key");
  setText(byId("shown"), keys.length < matching ? `${count(keys.length)} of ${all}` : all);
  byId("more").hidden = keys.length >= matching || limit >= MOST;
}

export function markChosen(chosen) {
  for (const [key, element] of items) element.firstChild.setAttribute("aria-current", key === chosen);
}

function item(key) {
  const link = html(
    "a",
    { href: `#${new URLSearchParams({ key })}` },
    html("span", { class: "name text", title: key }, keyName(key)),
    html("span", { class: "score" }),
    html("span", { class: "note text" }),
    html("span", { class: "gauge" }, html("span", {})),
  );
  return html("li", {}, link);
}

function filled(element, row, full) {
  const [, figure, note, gauge] = element.firstChild.children;
  const state = row.alert ? "alert" : row.status !== "ok" && row.status?.replaceAll("_", " ");
  const tags = Object.entries(row.tags).map(([name, text]) => text && `${name} ${text}`).filter(Boolean);
  setText(note, [state, ...(tags.length > 0 ? tags : [counted(row.records, "record")])].filter(Boolean).join(" · "));
  setText(figure, score(row.score));
  gauge.firstChild.style.width = `${100 * Math.min(1, Math.max(0, row.score / full))}%`;
  element.className = row.alert ? "bad" : "";
  return element;
}
