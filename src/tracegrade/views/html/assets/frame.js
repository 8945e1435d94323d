"use strict";
// Every page is readable without scripts. This adds the theme switch, and labels for tables on a narrow screen.
const root = document.documentElement;
root.classList.add("scripted");

// A browser may refuse storage, as for a file in a private window. The choice then lasts until the page is left.
function remembered(name, value) {
  try {
    if (value !== undefined) localStorage.setItem(`tracegrade.${name}`, value);
    return localStorage.getItem(`tracegrade.${name}`);
  } catch {
    return null;
  }
}

function labelCells(within) {
  for (const table of within.querySelectorAll("table.figures")) {
    const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
    if (headings.length <= 3) continue;
    table.classList.add("labelled");
    for (const cell of table.querySelectorAll("td")) cell.dataset.label = headings[cell.cellIndex];
  }
}

function onKeys(actions) {
  addEventListener("keydown", (event) => {
    const typing = event.target.matches?.("input:not([type=checkbox]), select, textarea");
    if (!Object.hasOwn(actions, event.key) || typing || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  });
}

if (remembered("theme")) root.dataset.theme = remembered("theme");
addEventListener("DOMContentLoaded", () => {
  labelCells(document);
  document.getElementById("theme").addEventListener("click", () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    remembered("theme", (root.dataset.theme = dark ? "light" : "dark"));
  });
});
