// What the page shows. All of it is in the address's fragment, so a view can be reloaded, shared and gone back to.

/** The values that each part may have. The first is its default. */
const CHOICES = {
  page: ["keys", "alerts", "queries"],
  order: ["score", "key"],
  records: ["240", "60", "1000", "all"],
  state: ["all", "open"],
};
const TEXTS = ["key", "value", "alert", "search", "query"];
const NUMBERS = ["from", "until"];

/** The change that returns a chart to its newest records. */
export const LIVE = { from: null, until: null, alert: null };

const listeners = [];

/** The present view. A part that is absent is null, and whatever else the address has is passed over. */
export let view = read();

function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  const parts = {};
  for (const [name, choices] of Object.entries(CHOICES)) {
    parts[name] = choices.includes(given.get(name)) ? given.get(name) : choices[0];
  }
  for (const name of TEXTS) parts[name] = given.get(name);
  for (const name of NUMBERS) parts[name] = Number.parseFloat(given.get(name));
  if (!(parts.from < parts.until && Number.isFinite(parts.until - parts.from))) Object.assign(parts, { from: null, until: null });
  if (!/^[-0-9a-f]+(_[-0-9a-f]*){3}$/.test(parts.alert)) parts.alert = null;
  return parts;
}

/** The address of the present view with some `changes`. */
export function address(changes) {
  const parts = Object.entries({ ...view, ...changes });
  return `#${new URLSearchParams(parts.filter(([name, value]) => value !== null && value !== CHOICES[name]?.[0]))}`;
}

/** Changes the view in a step that Back undoes. */
export function go(changes) {
  history.pushState(null, "", address(changes));
  refresh();
}

/** Changes it without one, as for each letter of a search. */
export function amend(changes) {
  history.replaceState(null, "", address(changes));
  refresh();
}

/** Calls `listener` now, and whenever one of these `parts` has changed. */
export function onView(parts, listener) {
  listeners.push({ parts, listener });
  listener();
}

function refresh() {
  const before = view;
  view = read();
  for (const { parts, listener } of listeners) {
    if (parts.some((part) => before[part] !== view[part])) listener();
  }
}

addEventListener("hashchange", refresh);
