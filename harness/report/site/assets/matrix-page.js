// The front page: the news, the filters and the matrix of the standing or of one run.
"use strict";

const MatrixPage = (() => {
  const SWITCHES = [
    ["failures", "Only failures"],
    ["differ", "Only rows that differ"],
    ["changed", "Only changed"],
  ];

  function filters() {
    const names = ["q", "devices", "api", "by", "fold", ...SWITCHES.map(([name]) => name)];
    const values = Object.fromEntries(names.map((name) => [name, Route.get(name)]));
    if (!Layout.GROUPINGS.some(([name]) => name === values.by)) values.by = "";
    return { ...values, flip: Route.all("flip") };
  }

  function controls(matrix) {
    const now = filters();
    const typed = (name) => (value) => Route.set({ [name]: value }, { replace: true });
    const apis = [...new Set(matrix.rows.map((row) => row.api))].filter(Boolean).sort();
    const groupings = Layout.GROUPINGS.filter(
      ([name]) => name !== "version" || matrix.versions.length,
    );
    return h(
      "div.controls",
      { role: "search" },
      Dom.search("Your phone", "Model or GPU", now.devices, typed("devices")),
      Dom.search("Case", "Search cases", now.q, typed("q")),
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
          Dom.toggle(label, Boolean(now[name]), (on) => Route.set({ [name]: on && "1" })),
        ),
      ),
    );
  }

  /** Back and forward change the URL beneath the controls. */
  function sync(bar) {
    const now = filters();
    const control = (label) => bar.querySelector(`[data-control="${label}"]`);
    const values = { "Your phone": now.devices, Case: now.q, "Group by": now.by, API: now.api };
    for (const [label, value] of Object.entries(values)) {
      if (control(label).value !== value) control(label).value = value;
    }
    for (const [name, label] of SWITCHES) control(label).checked = Boolean(now[name]);
  }

  function findPhone() {
    const box = document.querySelector("input[type=search]");
    box.closest(".controls").scrollIntoView();
    box.focus();
  }

  function heading(matrix, news) {
    const { run } = matrix;
    const elsewhere = Data.site.device_count - matrix.devices.length;
    const choices = Words.runChoices(Data.runs);
    if (Data.standing !== Data.latest) choices.unshift(["", "Latest verdicts"]);
    return h(
      "div.heading",
      h(
        "div",
        h("h1", news ? news.headline : `Run of ${Words.moment(run)}`),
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
        !news &&
          h("p.notice", "This is one run. ", h("a", { href: "#" }, "Go to the latest verdicts")),
        run.unfinished && h("p.notice", `${news ? "The latest" : "This"} run did not come to its end.`),
      ),
      Dom.select("Run", choices, run.id, (id) =>
        Route.set({ run: id === Data.standing.id ? null : id }),
      ),
      h("button.jump", { onclick: findPhone }, "Find your phone ↓"),
    );
  }

  async function changes(matrix, news) {
    if (news) {
      return (row, device) => news.kinds[Data.code(news.marks[row.at] ?? "", device.at)];
    }
    if (!matrix.run.at) return () => null;
    const { changes: all } = await Pairs.ofRuns(Data.runs[matrix.run.at - 1], matrix.run);
    const found = new Map(
      all
        .filter((one) => one.after)
        .map(({ change, after }) => [`${after.row.at} ${after.device.at}`, change]),
    );
    return (row, device) => found.get(`${row.at} ${device.at}`);
  }

  async function open() {
    const run = Data.run(Route.get("run"));
    const [matrix, news] = await Promise.all([
      Data.matrix(run),
      run === Data.standing && Data.load(Data.site.news),
    ]);
    const changeAt = await changes(matrix, news);
    const grid = new Grid(matrix, (name) => {
      const flip = Route.all("flip");
      const next = flip.includes(name) ? flip.filter((one) => one !== name) : [...flip, name];
      Route.set({ flip: next }, { replace: true });
    });
    const bar = controls(matrix);
    const status = h("p.quiet", { role: "status" });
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
      nothing.hidden = layout.shown > 0;
      grid.element.hidden = !layout.shown;
      grid.show(layout, changeAt);
    }

    return {
      update,
      content: [
        heading(matrix, news),
        news && News.draw(news),
        h("h2.unseen", "Matrix"),
        bar,
        h("div.above", status, fold("Unfold all", "none"), fold("Fold all", "all"), Marks.legend()),
        grid.element,
        nothing,
      ],
    };
  }

  return { open, identity: ["run"] };
})();
