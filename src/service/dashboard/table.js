// Tables. On a narrow screen each row becomes a block, in which a cell shows its column's name.

import { html, setChildren } from "./dom.js";
import { count } from "./format.js";

export const words = (text, tone = "") => html("td", { class: tone }, text);

/** It takes its `tone` unless it is zero. */
export const number = (value, tone = "") => html("td", { class: `number ${value > 0 ? tone : ""}` }, count(value));

/** `columns` are pairs of a name and a function that makes a row's cell. A table without rows is hidden. */
export function setTable(table, rows, columns) {
  table.hidden = rows.length === 0;
  if (rows.length === 0) return;
  const cellsOf = (row) =>
    columns.map(([name, make]) => {
      const cell = make(row);
      cell.dataset.label = name;
      return cell;
    });
  const cells = rows.map(cellsOf);
  const head = ([name], column) => html("th", { class: cells[0][column].matches(".number") ? "number" : "" }, name);
  setChildren(table, [columns.map(head), ...cells].map((row) => html("tr", {}, row)));
}
