"use strict";
// The page is whole without this. It adds search, filters that live in the address, and the theme switch.
const root = document.documentElement;
const form = document.getElementById("filters");
const menus = [...form.querySelectorAll("select")];
const cases = [...document.getElementById("cases").children].map((element) => ({
  element,
  facets: JSON.parse(element.dataset.facets),
  text: null,
}));

function fillMenus() {
  for (const menu of menus) {
    const values = new Set(cases.flatMap(({ facets }) => facets[menu.name]));
    menu.append(...[...values].sort().map((value) => new Option(value, value)));
    menu.hidden = !values.size;
  }
}

function applyFilters() {
  const words = form.q.value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = menus.filter((menu) => menu.value);
  let matches = 0;
  for (const entry of cases) {
    const match =
      chosen.every((menu) => entry.facets[menu.name].includes(menu.value)) &&
      words.every((word) => (entry.text ??= entry.element.textContent.toLowerCase()).includes(word));
    entry.element.hidden = !match;
    matches += match;
  }
  form.matches.value = `${matches.toLocaleString("en")} of ${cases.length.toLocaleString("en")}`;
}

function setFilters(query) {
  form.q.value = query.get("q") ?? "";
  for (const menu of menus) {
    const value = query.get(menu.name) ?? "";
    // A link may name a value that only cases left off the page have.
    if (![...menu.options].some((option) => option.value === value)) menu.append(new Option(value, value));
    menu.value = value;
    menu.hidden &&= !value;
  }
  applyFilters();
}

function saveFilters() {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", `#runs?${query}`);
}

function followAddress() {
  const [, id, query] = location.hash.match(/^#?([^?]*)(\?.*)?/);
  const target = document.getElementById(id);
  if (target?.matches("details")) {
    if (target.hidden) setFilters(new URLSearchParams());
    target.open = true;
    target.firstElementChild.focus();
    target.scrollIntoView();
  } else if (target && query) {
    setFilters(new URLSearchParams(query));
    const matches = cases.filter(({ element }) => !element.hidden);
    if (matches.length === 1) matches[0].element.open = true;
    matches[0]?.element.firstElementChild.focus({ preventScroll: true });
    target.scrollIntoView();
  }
}

function moveFocus(step) {
  const rows = cases.map(({ element }) => element).filter((element) => !element.hidden);
  const current = rows.findIndex((row) => row.contains(document.activeElement));
  rows[Math.max(0, current + step)]?.firstElementChild.focus();
}

form.addEventListener("input", () => (applyFilters(), saveFilters()));
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", () => (setFilters(new URLSearchParams()), saveFilters()));
addEventListener("hashchange", followAddress);
// A click on a link to the current address raises no hashchange.
addEventListener("click", ({ target }) => target.closest("a")?.href === location.href && followAddress());
addEventListener("keydown", (event) => {
  const action = { "/": () => form.q.focus(), j: () => moveFocus(1), k: () => moveFocus(-1) }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  event.preventDefault();
  action();
});
document.getElementById("theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
});

root.classList.add("scripted");
fillMenus();
applyFilters();
followAddress();
