// The report's list of cases: search, filters that live in the address, and rows for the cases that are not in full.
addEventListener("DOMContentLoaded", () => {
  const ROWS_AT_ONCE = 250;
  const OPTIONS_IN_A_MENU = 1000;
  const FIELDS = "anchor id standing input output why figures traces reasons words facets tagStandings rank".split(" ");
  const [form, list, more] = ["filters", "cases", "more"].map((id) => document.getElementById(id));
  const menus = [...form.querySelectorAll("select")];
  const traceLink = JSON.parse(document.getElementById("trace-link").textContent);
  const rows = [...document.querySelectorAll("script.rows")]
    .flatMap((block) => JSON.parse(block.textContent))
    .map((values) => Object.fromEntries(FIELDS.map((field, index) => [field, values[index]])));
  const inFull = [...list.children].map((element) => Object.assign(rows[element.dataset.position], { element }));
  const cases = [...inFull, ...rows.filter((row) => !row.element).sort((a, b) => a.rank - b.rank)];
  let matches = cases;
  let terms = [];

  const plain = (text) => text.toLowerCase().normalize("NFC").replace(/\p{Bidi_Control}/gu, "").replace(/\s+/g, " ");
  const textIn = (element) => [...element.querySelectorAll(".found")].map((part) => part.textContent).join(" | ");
  const holdsTerms = (text) => terms.every((term) => text.includes(term));
  const textOf = (row) =>
    (row.text ??= plain([row.id, ...row.traces, row.input, row.output, ...Object.values(row.reasons), row.words, row.element ? textIn(row.element) : ""].join(" | ")));

  function briefElement(row) {
    const element = document.getElementById("brief").content.firstElementChild.cloneNode(true);
    const texts = {
      ".badge": row.standing.replace("_", " "),
      ".input": row.input || "(no input recorded)",
      ".why": row.why,
      ".sums": [...row.facets.state.slice(1), row.figures].join(" · "),
      ".id": row.id,
      ".reasons": row.why,
      ".asked": row.input,
      ".answered": row.output,
    };
    for (const [selector, text] of Object.entries(texts)) element.querySelector(selector).textContent = text;
    for (const trace of row.traces) {
      const link = Object.assign(document.createElement("a"), { textContent: trace, target: "_blank", rel: "noopener noreferrer" });
      if (traceLink) link.href = traceLink.replaceAll("TRACE_ID", encodeURIComponent(trace));
      element.querySelector(".traces").append("Trace ", link, " · ");
    }
    element.querySelector(".badge").classList.add(row.standing);
    element.querySelector(".own").href = `#${(element.id = row.anchor)}`;
    return element;
  }

  function show(number) {
    list.replaceChildren(...matches.slice(0, number).map((row) => (row.element ??= briefElement(row))));
    more.hidden = matches.length <= number;
    form.matches.value = `${matches.length.toLocaleString("en")} of ${cases.length.toLocaleString("en")}`;
  }

  function has(row, { name, value }) {
    // Under a tag that only some of a case's runs have, the case stands as those runs do.
    const ofTag = name === "state" && Object.hasOwn(row.tagStandings, form.tag.value) && row.tagStandings[form.tag.value];
    return (ofTag ? row.facets.state.with(0, ofTag) : row.facets[name])?.includes(value);
  }

  function applyFilters() {
    terms = [...plain(form.q.value).matchAll(/["“]([^"”]+)["”]?|[^\s"“”]+/g)].map(([word, phrase]) => phrase ?? word);
    const chosen = menus.filter((menu) => menu.value);
    matches = cases.filter((row) => chosen.every((menu) => has(row, menu)) && (!terms.length || holdsTerms(textOf(row))));
    show(ROWS_AT_ONCE);
    if (matches.length === 1) openMatch(matches[0].element);
  }

  function openMatch(element) {
    element.open = true;
    const trials = [...element.querySelectorAll(".trial")];
    const found = terms.length && trials.find((trial) => holdsTerms(plain(textIn(trial))));
    if (found) for (const trial of trials) trial.open = trial === found;
  }

  function setFilters(query) {
    form.q.value = query.get("q") ?? "";
    for (const menu of menus) {
      const value = query.get(menu.name) ?? "";
      if (![...menu.options].some((option) => option.value === value)) menu.append(new Option(value, value));
      menu.value = value;
      menu.hidden = !value && (menu.length === 1 || "byLink" in menu.dataset);
    }
    applyFilters();
  }

  // A search is one step in the history however many keys it takes, and Back undoes it.
  function saveFilters(isStep) {
    const address = `#runs?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`;
    history[isStep || !history.state?.typed ? "pushState" : "replaceState"]({ typed: !isStep }, "", address);
  }

  function followAddress() {
    const address = location.hash.slice(1);
    const query = address.startsWith("runs?") && new URLSearchParams(address.slice(5));
    const row = cases.find(({ anchor }) => anchor === address);
    if (query || !row || !matches.includes(row)) setFilters(query || new URLSearchParams());
    if (row) {
      if (matches.indexOf(row) >= ROWS_AT_ONCE) setFilters(new URLSearchParams({ q: `"${row.id || row.input}"` }));
      row.element.open = true;
      row.element.firstElementChild.focus();
      row.element.scrollIntoView();
    } else if (query) {
      list.querySelector("summary")?.focus({ preventScroll: true });
      document.getElementById("runs").scrollIntoView();
    }
  }

  function moveFocus(step) {
    const shown = [...list.children];
    const current = shown.findIndex((element) => element.contains(document.activeElement));
    shown[Math.max(0, current + step)]?.firstElementChild.focus();
  }

  for (const menu of menus) {
    const values = [...new Set(cases.flatMap(({ facets }) => facets[menu.name] ?? []))].sort().slice(0, OPTIONS_IN_A_MENU);
    menu.append(...values.map((value) => new Option(menu.name === "state" ? value.replace("_", " ") : value, value)));
  }
  form.addEventListener("input", ({ target }) => (applyFilters(), saveFilters(target !== form.q)));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", () => (setFilters(new URLSearchParams()), saveFilters(true)));
  more.addEventListener("click", () => show(list.children.length + ROWS_AT_ONCE));
  addEventListener("hashchange", followAddress);
  // A click on a link to the current address raises no hashchange.
  addEventListener("click", ({ target }) => target.closest("a")?.href === location.href && followAddress());
  onKeys({ "/": () => form.q.focus(), j: () => moveFocus(1), k: () => moveFocus(-1) });
  setFilters(new URLSearchParams());
  list.classList.add("listed");
  if (location.hash) followAddress();
});
