// The page on which standing queries are made, chosen and removed.

import { describe, showAnswer, showNoAnswer } from "./answers.js";
import { explain, poll, send } from "./api.js";
import { byId, html, setChildren, setNote, setText } from "./dom.js";
import { job, onStatus } from "./health.js";
import { LiveList } from "./live-list.js";
import { address, amend, go, onView, view } from "./view.js";

const GRID_POINTS = 128;
/** These rank all keys, or list them, so they have no pool. */
const FLEET_KINDS = ["anomalies", "outliers", "alerts"];

const form = byId("new-query");
const list = new LiveList(byId("queries"), { identify: ({ id }) => id, create, fill });
let queries = [];

const chosenPath = () => `queries/${encodeURIComponent(view.query)}`;

export function startQueries() {
  const askList = poll(() => (view.page === "queries" ? "queries" : null), showList);
  const isChosen = () => view.page === "queries" && view.query !== null;
  const askAnswer = poll(() => (isChosen() ? chosenPath() : null), showAnswer, (error) => showNoAnswer(explain(error)));
  onView(["page", "query"], () => {
    const advice = "A standing query is asked once, and its answer stays current. The whole fleet's density is a good first one.";
    showNoAnswer(view.query === null ? advice : "Loading");
    list.release();
    askList();
    askAnswer();
  });
  onStatus(fitForm);
  form.addEventListener("change", fitForm);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    await attempt(async () => go({ query: (await send("POST", "queries", specification())).id }));
  });
  byId("remove-query").addEventListener("click", () =>
    attempt(async () => {
      await send("DELETE", chosenPath());
      amend({ query: null });
    }),
  );
}

async function attempt(command) {
  const failure = await command().then(() => "", explain);
  setNote(byId("query-refusal"), failure);
}

function showList(answer) {
  queries = answer.queries;
  if (view.query === null && queries.length > 0) amend({ query: (queries.find(({ query }) => query.kind === "density") ?? queries[0]).id });
  list.show(queries);
  const chosen = queries.find(({ id }) => id === view.query);
  setText(byId("query-title"), chosen ? describe(chosen.query) : "No query is chosen");
  byId("remove-query").hidden = !chosen;
}

function create() {
  return html("li", {}, html("a", {}, html("span", { class: "name" }), html("span", { class: "note text" })));
}

function fill({ firstChild: link }, { id, query, error, behind }) {
  link.href = address({ query: id });
  link.setAttribute("aria-current", id === view.query);
  setText(link.firstChild, describe(query));
  setText(link.lastChild, [id, error, behind && "behind"].filter(Boolean).join(" · "));
}

/** Offers the job's operators and columns, and shows only the fields that the chosen kind and scope have. */
function fitForm() {
  const { kind, scope, operator, value } = form.elements;
  const operators = job?.operators ?? [];
  const option = (name) => html("option", { value: name }, name);
  setChildren(operator, [html("option", { value: "" }, "the first that suits"), ...operators.map(({ name }) => option(name))]);
  const asked = operators.filter(({ name }) => operator.value === "" || name === operator.value);
  setChildren(value, [...new Set(asked.flatMap(({ values }) => values))].map(option));
  for (const label of form.querySelectorAll("label")) {
    const { kinds, scope: ownScope = scope.value } = label.dataset;
    const isChoice = label.control.tagName !== "SELECT" || label.control.length > (label.control === operator ? 2 : 1);
    label.hidden = !(kinds?.split(" ").includes(kind.value) ?? true) || ownScope !== scope.value || !isChoice;
    label.control.disabled = label.hidden;
  }
}

function specification() {
  const { scope, levels, ...fields } = Object.fromEntries(new FormData(form));
  const query = {};
  for (const [name, text] of Object.entries(fields)) {
    if (text !== "" || name === "key") query[name] = form.elements[name].type === "number" ? Number(text) : text;
  }
  if (scope === "pool" && !FLEET_KINDS.includes(query.kind)) query.pool = true;
  if (query.value && !query.operator) query.operator = operatorWith(query);
  if (query.kind === "density") query.grid = GRID_POINTS;
  if (levels) query.levels = levels.split(/[\s,;]+/).filter(Boolean).map(Number);
  return query;
}

/** The job would choose an operator by its kind alone, so one is named if only some have the column. */
function operatorWith({ value, kind }) {
  const able = job.operators.filter(({ values }) => values.includes(value));
  if (able.length === job.operators.length) return undefined;
  const suitedKind = kind === "mixture" ? "mixture" : "density";
  return (able.find((operator) => operator.kind === suitedKind) ?? able[0]).name;
}
