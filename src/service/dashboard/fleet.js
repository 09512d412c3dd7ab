// The ranked list of keys. The service searches and ranks, so the page only holds the first few.

import { poll, route, send } from "./api.js";
import { byId, html, markChoice, onChoice, setText } from "./dom.js";
import { count, counted, keyName, score, spaced } from "./format.js";
import { isStarting } from "./health.js";
import { LiveList } from "./live-list.js";
import { LIVE, address, amend, go, onView, view } from "./view.js";

const PAGE = 100;
const MOST = 1000;
/** A longer name loses its middle, since names tend to differ near their ends. */
const LONGEST_NAME = 200;

const search = byId("search");
let limit = PAGE;
/** The score that fills a gauge. */
let fullScore = 1;

const list = new LiveList(byId("keys"), { identify: (row) => row.key, create, fill });

const opening = (key) => ({ key, value: null, ...LIVE });

const query = (rows) => route("keys", { search: view.search, order: view.order, limit: rows });

/** The exact match first, and then the rest in their order. */
const ranked = ({ exact, keys }) => (exact ? [exact, ...keys.filter((row) => row.key !== exact.key)] : keys);

export function startFleet() {
  const ask = poll(() => (view.page === "keys" ? query(limit) : null), show);
  onView(["page", "search", "order"], () => {
    if (search.value !== (view.search ?? "")) search.value = view.search ?? "";
    markChoice(byId("order"), view.order);
    limit = PAGE;
    list.release();
    byId("keys").scrollTop = 0;
    ask();
  });
  onView(Object.keys(view), () => {
    for (const item of byId("keys").children) aim(item.firstChild);
  });
  search.addEventListener("input", () => amend({ search: search.value || null }));
  search.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") openFirst();
  });
  onChoice(byId("order"), (order) => go({ order }));
  byId("more").addEventListener("click", () => {
    limit = Math.min(2 * limit, MOST);
    list.release();
    ask();
  });
}

/** The list may still be that of fewer letters, so the job is asked. The connection's banner tells of a failure. */
async function openFirst() {
  const [first] = await send("GET", query(1)).then(ranked, () => []);
  if (first) go(opening(first.key));
}

function show(answer) {
  const { total, matching } = answer;
  if (isStarting() && total === 0) return setText(byId("shown"), "Loading");
  const rows = ranked(answer);
  if (view.key === null && rows.length > 0) amend({ key: rows[0].key });
  // A monitor opens an alert at a score of 1. Other scores have no such mark, so the highest fills its gauge.
  fullScore = Math.max(1, ...rows.map((row) => (row.alert ? 0 : row.score)));
  list.show(rows);

  const all = view.search ? `${count(matching)} matching, among ${counted(total, "key")}` : counted(total, "key");
  setText(byId("shown"), rows.length < matching ? `${count(rows.length)} of ${all}` : all);
  byId("more").hidden = rows.length >= matching || limit >= MOST;
}

function create() {
  const parts = ["name", "score", "note text"].map((name) => html("span", { class: name }));
  return html("li", {}, html("a", {}, parts, html("span", { class: "gauge" }, html("span", {}))));
}

/** Points a key's link at the present view of that key. */
function aim(link) {
  link.href = address(opening(link.title));
  link.setAttribute("aria-current", link.title === view.key);
}

function fill(item, row) {
  const link = item.firstChild;
  const [name, figure, note, gauge] = link.children;
  link.title = row.key;
  aim(link);
  const isLong = row.key.length > LONGEST_NAME;
  setText(name, isLong ? `${row.key.slice(0, LONGEST_NAME / 4)}…${row.key.slice(-0.75 * LONGEST_NAME)}` : keyName(row.key));
  const state = row.alert ? "alert" : row.status !== "ok" && spaced(row.status);
  const tags = Object.entries(row.tags).map((tag) => tag.join(" "));
  setText(note, [state, ...(tags.length > 0 ? tags : [counted(row.records, "record")])].filter(Boolean).join(" · "));
  setText(figure, score(row.score));
  gauge.firstChild.style.width = `${100 * Math.min(1, Math.max(0, row.score / fullScore))}%`;
  item.className = row.alert ? "bad" : "";
}
