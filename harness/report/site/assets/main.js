// Shows the view that the URL names, and the cell that it opens over that view.
"use strict";

(async () => {
  const VIEWS = new Map([
    ["matrix", MatrixPage],
    ["phone", PhonePage],
    ["models", ModelsPage],
    ["compare", ComparePage],
    ["devices", DevicesPage],
    ["device", DevicePage],
    ["benchmarks", BenchmarksPage],
    ["data", DataPage],
  ]);
  const main = document.querySelector("main");
  let shown = {};
  let queue = Promise.resolve();

  const trouble = (error) =>
    h(
      "div.card.empty",
      { role: "alert" },
      h("h1", "This cannot be shown"),
      h("p", error.message),
      h("a", { href: "#" }, "Go to the matrix"),
    );

  /** A page is {title, content}. With `update`, it redraws itself until its `identity` changes.
   * `fit` is called once it is on screen, and then `arrive` for a visitor from elsewhere. */
  async function showView() {
    const address = Route.withoutCell();
    if (address === shown.address) return;
    const name = Route.word("view") || "matrix";
    const view = VIEWS.get(name);
    if (!view) throw new Error(`There is no page called "${name}".`);
    const identity = JSON.stringify([name, ...(view.identity ?? []).map(Route.get)]);
    if (identity !== shown.identity || !shown.page.update) {
      const control = document.activeElement?.dataset.control;
      const page = await view.open();
      await page.update?.();
      Dom.put(main, page.content);
      page.fit?.();
      document.title = [page.title, Data.site.title].filter(Boolean).join(" · ");
      [...main.querySelectorAll("[data-control]")]
        .find((one) => one.dataset.control === control)
        ?.focus();
      if (shown.name && name !== shown.name) scrollTo(0, 0);
      if (name !== shown.name) page.arrive?.();
      shown = { page, identity, name };
    } else {
      await shown.page.update();
    }
    shown.address = address;
    for (const link of document.querySelectorAll("nav a")) {
      link.ariaCurrent = link.dataset.views.split(" ").includes(name) ? "page" : null;
    }
  }

  function show() {
    main.ariaBusy = "true";
    const turn = queue
      .then(showView)
      .then(CellPanel.follow)
      .catch((error) => {
        shown = {};
        CellPanel.hide();
        Dom.put(main, trouble(error));
      })
      .then(() => {
        if (queue === turn) main.ariaBusy = "false";
      });
    queue = turn;
  }

  addEventListener("keydown", (event) => {
    const box = main.querySelector("input[type=search]");
    if (event.key !== "/" || !box || event.target.matches("input, select")) return;
    event.preventDefault();
    box.focus();
  });

  try {
    await Data.start();
    addEventListener("route", show);
    show();
  } catch (error) {
    Dom.put(main, trouble(error)).ariaBusy = "false";
  }
})();
