// The app's pages come whole from the server. This adds the drawer, labelling by keyboard, and new runs appearing.
addEventListener("DOMContentLoaded", () => {
  const POLL_MS = 2000;
  const one = (selector) => document.querySelector(selector);
  const rows = () => [...document.querySelectorAll("tr[data-run]")];
  const drawer = one("#drawer");
  const openName = () => (drawer?.hidden ? undefined : one("#run")?.dataset.run);
  const openRow = () => rows().find((row) => row.dataset.run === openName());
  const tabIn = (address) => new URL(address).searchParams.get("tab");

  // Keys may come faster than answers. Each waits its turn, so that a label goes to the run it was meant for.
  let last = Promise.resolve();
  function inTurn(action) {
    last = last.then(action).catch((error) => {
      one(".toast")?.remove();
      const message = error instanceof TypeError ? "The app does not answer. Is it still running?" : error.message;
      const toast = Object.assign(document.createElement("p"), { className: "toast", role: "alert", textContent: message });
      document.body.append(toast);
      setTimeout(() => toast.remove(), 8000);
    });
  }

  async function load(address, options) {
    const response = await fetch(address, options);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!response.ok) throw new Error(page.querySelector("[role=alert]")?.textContent ?? response.statusText);
    return page;
  }

  function fillRemembered() {
    const fields = one(".labelling")?.elements;
    if (fields) for (const name of ["name", "author"]) fields[name].value = remembered(name) ?? "";
  }

  async function showRun(name, tab) {
    if (name) one("#run").replaceWith((await load(`/runs/${name}${tab ? `?tab=${tab}` : ""}`)).querySelector("#run"));
    fillRemembered();
    if (!drawer) return;
    const before = openRow();
    drawer.hidden = !name;
    for (const row of rows()) row.ariaCurrent = row.dataset.run === name ? "true" : null;
    openRow()?.scrollIntoView({ block: "nearest" });
    (name ? drawer : before?.querySelector("a"))?.focus({ preventScroll: true });
    drawer.scrollTop = 0;
  }

  function addressWith(name, tab, base = location.href) {
    const address = new URL(base);
    for (const [key, value] of Object.entries({ run: name, tab })) {
      if (value) address.searchParams.set(key, value);
      else address.searchParams.delete(key);
    }
    return address;
  }

  async function open(name, tab) {
    await showRun(name, tab);
    history.pushState(null, "", addressWith(name, tab));
  }

  async function step(by) {
    if (!drawer) return;
    const [row, tab] = [rows()[openRow() ? rows().indexOf(openRow()) + by : 0], tabIn(location.href)];
    const page = one(by > 0 ? "[rel=next]" : "[rel=prev]");
    if (row) await open(row.dataset.run, tab);
    else if (page) await showList(addressWith(by > 0 ? "first" : "last", tab, page.href));
  }

  async function showList(address) {
    const page = await load(address);
    one("#list").replaceWith(page.querySelector("#list"));
    one("[data-newer]").dataset.newer = page.querySelector("[data-newer]").dataset.newer;
    one("#newer").hidden = true;
    if (address.searchParams.has("run")) {
      const name = page.querySelector("#run").dataset.run;
      await showRun(name, tabIn(address));
      history.pushState(null, "", addressWith(name, tabIn(address), address));
    }
  }

  async function label(value, thenNext) {
    const name = openName();
    if (!name) return;
    const form = one(".labelling");
    const body = new URLSearchParams(new FormData(form));
    if (value) body.set("label", value);
    for (const field of ["name", "author"]) remembered(field, body.get(field));
    await load(form.getAttribute("action"), { method: "POST", body });
    form.reset();
    if (value && openRow()) openRow().dataset.label = value;
    if (thenNext) await step(1);
    if (openName() === name) await showRun(name, tabIn(location.href));
  }

  async function poll() {
    const watched = one("[data-newer]");
    const { runs } = document.hidden ? {} : await (await fetch(watched.dataset.newer)).json();
    if (!runs) return;
    if (!one("#newer")) return location.reload();
    const isIdle = () => drawer?.hidden && !scrollY && !one("#list :checked, #list tbody:hover, #list :focus");
    if (one("#list")?.dataset.follows === "true" && isIdle()) return inTurn(() => isIdle() && showList(new URL(location.href)));
    one("#newer").textContent = `${runs > 999 ? "999+" : runs} new ${runs === 1 ? "run" : "runs"}`;
    one("#newer").hidden = false;
  }

  function keepPolling() {
    setTimeout(() => poll().catch(() => {}).finally(keepPolling), POLL_MS);
  }

  addEventListener("click", (event) => {
    const { target } = event;
    for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
    if (!drawer || event.ctrlKey || event.metaKey || event.shiftKey || target.matches("input")) return;
    const [row, link, button] = ["tr[data-run]", "#drawer [data-opens]", "[data-step]"].map((each) => target.closest(each));
    if (row) inTurn(() => open(row.dataset.run, tabIn(location.href)));
    else if (link) inTurn(() => open(link.pathname.split("/").pop(), tabIn(link.href)));
    else if (button) inTurn(() => step(Number(button.dataset.step)));
    else if (target.closest("#close")) inTurn(() => open());
    else return;
    event.preventDefault();
  });
  addEventListener("submit", (event) => {
    if (!event.target.matches(".labelling")) return;
    event.preventDefault();
    inTurn(() => label(event.submitter?.value, false));
  });
  addEventListener("change", async ({ target }) => {
    if (target.matches("[data-submit]")) target.form.requestSubmit();
    if (target.name === "pick") {
      const picked = document.querySelectorAll("[name=pick]:checked").length;
      one("#save button").textContent = picked ? `Save ${picked} as cases` : "Save as cases";
    }
    if (target.name === "key" && target.value) {
      const values = await (await fetch(`/values/${encodeURIComponent(target.value)}`)).json();
      one("#values").replaceChildren(...values.map((value) => new Option(value)));
    }
  });
  addEventListener("keydown", ({ key, target, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) target.form?.requestSubmit();
    if (key === "Escape" && target.matches("input, textarea")) target.blur();
  });
  addEventListener("popstate", () => location.reload());
  onKeys({
    "/": () => one("[type=search]")?.focus(),
    j: () => inTurn(() => step(1)),
    k: () => inTurn(() => step(-1)),
    g: () => inTurn(() => label("good", true)),
    b: () => inTurn(() => label("bad", true)),
    n: () => inTurn(() => openName() && one("[name=comment]").focus()),
    x: () => inTurn(() => openRow()?.querySelector("[name=pick]").click()),
    s: () => inTurn(() => (one("[name=pick]:checked") ? one("#save button") : openName() && one("#save-run"))?.click()),
    Escape: () => inTurn(() => drawer && openName() && open()),
  });
  fillRemembered();
  if (one("[data-newer]")) keepPolling();
});
