"use strict";
// The page is whole without this script. It only adds sorting, searching and folding.

const fewestRowsToSearch = 5;
const collator = new Intl.Collator("en", { numeric: true });

// Amounts come before words, and empty cells stay last in both directions.
function compareKeys(a, b, direction) {
  if (a.text === "" || b.text === "") return (a.text === "") - (b.text === "");
  if (a.isAmount !== b.isAmount) return direction * (b.isAmount - a.isAmount);
  return direction * (a.amount - b.amount || collator.compare(a.text, b.text));
}

function sortKey(row, column) {
  const cell = row.cells[column];
  return { row, text: cell.textContent, isAmount: "sort" in cell.dataset, amount: Number(cell.dataset.sort ?? 0) };
}

// A third press brings back the first order, which in a plan is the order of the moves.
function sortBy(table, rows, header, column) {
  const order = { none: "ascending", ascending: "descending", descending: "none" }[header.getAttribute("aria-sort") ?? "none"];
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  const keys = rows.map((row) => sortKey(row, column));
  if (order !== "none") {
    header.setAttribute("aria-sort", order);
    keys.sort((a, b) => compareKeys(a, b, order === "ascending" ? 1 : -1));
  }
  // Rows that leave one by one make a long table very slow.
  table.tBodies[0].replaceChildren();
  for (const key of keys) table.tBodies[0].append(key.row);
}

function addSorting(table, rows) {
  let columnsSoFar = 0;
  for (const header of table.tHead.rows[0].cells) {
    columnsSoFar += header.colSpan;
    const column = columnsSoFar - 1;
    if (header.querySelector(".axis")) continue;
    const button = document.createElement("button");
    button.title = "Sort by this column";
    button.append(...header.childNodes);
    button.addEventListener("click", () => sortBy(table, rows, header, column));
    header.append(button);
  }
}

// A row matches if it has every word that was typed.
function addSearch(table, rows) {
  const texts = rows.map((row) => Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase());
  const bar = document.createElement("div");
  const input = document.createElement("input");
  const count = document.createElement("output");
  bar.className = "search";
  input.type = "search";
  input.placeholder = "Search this table";
  input.setAttribute("aria-label", "Search " + (table.closest("section").querySelector("h2")?.textContent ?? "this table"));
  count.textContent = `${rows.length} rows`;
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    let shown = 0;
    rows.forEach((row, i) => {
      const matches = words.every((word) => texts[i].includes(word));
      row.classList.toggle("unmatched", !matches);
      shown += matches;
    });
    count.textContent = shown === rows.length ? `${shown} rows` : `${shown} of ${rows.length} rows`;
  });
  bar.append(input, count);
  table.before(bar);
}

for (const table of document.querySelectorAll("table")) {
  const rows = Array.from(table.tBodies[0].rows);
  if (rows.length > 1) addSorting(table, rows);
  if (rows.length >= fewestRowsToSearch && !table.closest("header")) addSearch(table, rows);
}

// Folds are written open, for a reader who has no script. They open again for as long as a print takes.
let closedFolds = Array.from(document.querySelectorAll("details"));
function setFolds(open) {
  for (const fold of closedFolds) fold.open = open;
}
setFolds(false);
addEventListener("beforeprint", () => {
  closedFolds = Array.from(document.querySelectorAll("details:not([open])"));
  setFolds(true);
});
addEventListener("afterprint", () => setFolds(false));
