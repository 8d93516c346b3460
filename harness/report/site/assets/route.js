// All state lives after the # of the URL, so that any view can be linked to, also on file://.
"use strict";

const Route = (() => {
  const CELL = ["case", "on", "with", "subject", "version", "at"];
  const params = () => new URLSearchParams(location.hash.slice(1));
  const get = (name) => params().get(name) ?? "";

  function address(changes, base) {
    for (const [name, value] of Object.entries(changes)) {
      base.delete(name);
      for (const one of [value].flat()) if (one) base.append(name, one);
    }
    return `#${base}`;
  }

  const to = (values) => address(values, new URLSearchParams());
  const changed = (changes) => address(changes, params());

  /** For names such as "Vulkan", which people also type by hand. */
  const word = (name) => get(name).trim().toLowerCase();
  const flag = (name) => !["", "0", "false", "no", "off"].includes(word(name));

  /** Changes in a row with one `step`, such as the letters of a search, are one step back. */
  function go(hash, step = null) {
    const again = step !== null && history.state === step;
    history[again ? "replaceState" : "pushState"](step, "", hash);
    dispatchEvent(new Event("route"));
  }

  const set = (changes, step) => go(changed(changes), step);

  /** A search box that is kept in the address under `name`. */
  function search(label, placeholder, name) {
    const field = Dom.search(label, placeholder, get(name), (text) => set({ [name]: text }, name));
    field.control.dataset.route = name;
    return field;
  }

  // Back and forward change the address beneath the boxes.
  addEventListener("route", () => {
    for (const box of document.querySelectorAll("input[data-route]")) {
      if (box.value !== get(box.dataset.route)) box.value = get(box.dataset.route);
    }
  });

  /** The current view with this cell open over it. */
  const toCell = (run, row, device) =>
    changed({
      case: row.case,
      on: device,
      with: row.api,
      subject: row.subject,
      version: row.version,
      at: run.id,
    });

  const withoutCell = () => changed(Object.fromEntries(CELL.map((name) => [name, null])));

  // Following "#" would scroll the page, and one address for each view keeps redraws rare.
  addEventListener("click", (event) => {
    const hash = event.target.closest("a")?.getAttribute("href");
    if (!hash?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(hash);
  });
  addEventListener("hashchange", () => dispatchEvent(new Event("route")));

  return {
    get,
    word,
    flag,
    set,
    search,
    to,
    changed,
    go,
    toCell,
    withoutCell,
    all: (name) => params().getAll(name),
    toDevice: (name) => to({ view: "device", name }),
  };
})();
