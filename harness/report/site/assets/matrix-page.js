// The front page: the news, the filters and the matrix of the standing or of one run.
"use strict";

const MatrixPage = (() => {
  const SWITCHES = [
    ["failures", "Only failures"],
    ["differ", "Only rows that differ"],
    ["changed", "Only changed"],
  ];

  function filters() {
    const by = Route.word("by");
    return {
      q: Route.get("q"),
      devices: Route.get("devices"),
      api: Route.word("api"),
      by: Layout.GROUPINGS.some(([name]) => name === by) ? by : "",
      fold: Route.word("fold"),
      flip: Route.all("flip"),
      ...Object.fromEntries(SWITCHES.map(([name]) => [name, Route.flag(name)])),
    };
  }

  function controls(matrix) {
    const now = filters();
    const apis = [...new Set(matrix.rows.map((row) => row.api))].filter(Boolean).sort();
    const groupings = Layout.GROUPINGS.filter(
      ([name]) => name !== "version" || matrix.versions.length,
    );
    return h(
      "div.controls",
      { role: "search" },
      Route.search("Your phone", "Model or GPU", "devices"),
      Route.search("Case", "Search cases", "q"),
      Dom.select("Group by", groupings, now.by, (by) => Route.set({ by })),
      Dom.select(
        "API",
        [["", "All"], ...apis.map((api) => [api, Words.api(api)])],
        now.api,
        (api) => Route.set({ api }),
      ),
      h(
        "div.toggles",
        SWITCHES.map(([name, label]) =>
          Dom.toggle(label, now[name], (on) => Route.set({ [name]: on && "1" })),
        ),
      ),
    );
  }

  /** Back and forward change the URL beneath the controls. */
  function sync(bar) {
    const now = filters();
    const control = (label) => bar.querySelector(`[data-control="${label}"]`);
    control("Group by").value = now.by;
    control("API").value = now.api;
    for (const [name, label] of SWITCHES) control(label).checked = now[name];
  }

  function findPhone() {
    const box = document.querySelector("input[type=search]");
    box.closest(".controls").scrollIntoView();
    box.focus();
  }

  function heading(matrix, news) {
    const { run } = matrix;
    const single = run !== Data.standing;
    const elsewhere = Data.site.device_count - matrix.devices.length;
    const choices = Words.runChoices(Data.runs);
    if (Data.standing !== Data.latest) choices.unshift(["", "Latest verdicts"]);
    return h(
      "div.heading",
      h(
        "div",
        h("h1", news.headline),
        h(
          "p.quiet",
          `${Words.count(new Set(matrix.rows.map((row) => row.case)).size, "case")} on `,
          Words.count(matrix.devices.length, "device"),
          elsewhere > 0 && [
            " (",
            h("a", { href: "#view=devices" }, `${elsewhere} more in other runs`),
            ")",
          ],
          `: ${Marks.tally(run.counts)}`,
        ),
        run.older > 0 &&
          h(
            "p.quiet",
            `Each cell's latest verdict: ${Words.count(run.older, "cell")} from before the run of `,
            `${Words.moment(Data.latest)}. Open a cell for its date.`,
          ),
        single &&
          h(
            "p.notice",
            `This is the run of ${Words.moment(run)}. `,
            h("a", { href: "#" }, "Go to the latest verdicts"),
          ),
        run.unfinished &&
          h("p.notice", `${single ? "This" : "The latest"} run did not come to its end.`),
      ),
      Dom.select("Run", choices, run.id, (id) =>
        Route.set({ run: id === Data.standing.id ? null : id }),
      ),
      h("button.jump", { onclick: findPhone }, "Find your phone ↓"),
    );
  }

  async function open() {
    const run = Data.run(Route.get("run"));
    const [matrix, news] = await Promise.all([Data.matrix(run), Data.load(run.news)]);
    const changeAt = (row, device) => news.kinds[Data.code(news.marks[row.at] ?? "", device.at)];
    const grid = new Grid(matrix, (name) => {
      const flip = Route.all("flip");
      const next = flip.includes(name) ? flip.filter((one) => one !== name) : [...flip, name];
      Route.set({ flip: next }, "flip");
    });
    const bar = controls(matrix);
    const status = h("p.quiet", { role: "status" });
    const absent = h("div.absent-phones");
    const nothing = h(
      "p.card.empty",
      "No cell matches these filters. ",
      h("a", { href: Route.to({ run: Route.get("run") }) }, "Clear them"),
    );
    const fold = (label, value) =>
      h("button.plain", { onclick: () => Route.set({ fold: value, flip: null }) }, label);

    function update() {
      const layout = Layout.build(matrix, filters(), changeAt);
      sync(bar);
      status.textContent = `${Words.count(layout.shown, "row")}, ${Words.count(layout.devices, "device")}`;
      const known = matrix.devices.map((device) => device.about);
      Dom.put(absent, Phones.absent(Route.get("devices"), known));
      nothing.hidden = layout.shown > 0;
      grid.element.hidden = !layout.shown;
      grid.show(layout, changeAt);
    }

    /** A link with filters is about the matrix, which the news may have pushed off the screen. */
    function arrive() {
      const { q, devices, api, by, failures, differ, changed } = filters();
      const narrowed = q || devices || api || by || failures || differ || changed;
      if (narrowed && status.getBoundingClientRect().top > innerHeight / 2) bar.scrollIntoView();
    }

    return {
      update,
      // The grid draws no row until it knows its width.
      fit: () => grid.measure(),
      arrive,
      content: [
        heading(matrix, news),
        News.draw(news, matrix),
        h("h2.unseen", "Matrix"),
        bar,
        absent,
        h("div.above", status, fold("Unfold all", "none"), fold("Fold all", "all"), Marks.legend()),
        grid.element,
        nothing,
      ],
    };
  }

  return { open, identity: ["run"] };
})();
