// The top of a matrix: what regressed, what is lost and what was fixed.
"use strict";

const News = (() => {
  const FIRST = 3;
  const DEVICES = 4;

  const movement = (before, after) =>
    h(
      "span.movement",
      Marks.cell(before),
      h("span", { "aria-hidden": "true" }, "→"),
      Marks.cell(after),
      h("span", h("span.unseen", `${Marks.say(before)}, then `), Marks.caption(after)),
    );

  /** The page with every change of a run, or of the standing. */
  const everyChange = (run, filters) =>
    Route.to({ view: "compare", axis: "changes", after: run.id, ...filters });

  function item(news, moved, matrix, devices) {
    const { row } = news;
    const own = news.devices.map((at) => devices[at]);
    // A run has no cell for a case that it lost by not finding it.
    const open = ([name]) =>
      matrix.cell(matrix.rowsByKey.get(Data.rowKey(row)), matrix.devicesByName.get(name)) &&
      (() => Route.toCell(matrix.run, row, name));
    const named = (device, at, shown) => {
      const [name, software, compile_only] = device;
      const link = open(device) ? h("a", { href: open(device) }, name) : name;
      const comma = at < shown.length - 1 && ",";
      return [
        at > 0 && " ",
        h("span.named", link, Marks.noGpu([{ software, compile_only }]), comma),
      ];
    };
    const names = h("span", own.slice(0, DEVICES).map(named));
    function unfold() {
      Dom.put(names, own.map(named));
      names.querySelectorAll("a")[DEVICES]?.focus();
    }
    if (own.length > DEVICES) {
      names.append(" ", h("button.plain", { onclick: unfold }, `and ${own.length - DEVICES} more`));
    }
    return h(
      "li",
      h(
        "div.what",
        Marks.caseName(row, open(own[0])),
        moved ? movement(news.before, news.after) : Marks.said(news.after),
      ),
      h(
        "p.where",
        "on ",
        names,
        news.cause && [" ", h("span.tag", news.cause)],
        news.shifts.map((shift) => [" ", h("span.shift", Words.shift(shift))]),
      ),
      news.message && h("p.message", { title: news.message }, news.message),
    );
  }

  function list([name, title, { cells, items, left_out: leftOut }], matrix, devices) {
    const line = (news) => item(news, name !== "failing", matrix, devices);
    const rest =
      name === "failing"
        ? () => Route.changed({ failures: "1" })
        : everyChange(matrix.run, { only: name });
    return h(
      "section.card.news",
      { "data-change": name },
      h("h2", Marks.change(name, title), h("small", Words.count(cells, "cell"))),
      Dom.paged(h("ul"), items, FIRST, line, (button) => h("li.rest", button)),
      leftOut > 0 && h("p", h("a", { href: rest }, `All ${cells.toLocaleString("en")}`)),
    );
  }

  function draw(news, matrix) {
    const cards = [
      ["regression", "Regressions", news.regressions],
      ["failing", "Failing", news.failing],
      ["lost", "Lost", news.lost],
      ["fix", "Fixed", news.fixes],
    ]
      .filter(([, , found]) => found.cells)
      .map((card) => list(card, matrix, news.devices));
    const others = Object.entries(news.counts).filter(
      ([name]) => !["regression", "lost", "fix"].includes(name),
    );
    return [
      news.doubts.map((doubt) => h("p.notice", doubt)),
      cards.length > 0 && h("div.cards", cards),
      (others.length > 0 || news.updates.length > 0) &&
        h(
          "div.also",
          others.length > 0 &&
            h(
              "p",
              "Also: ",
              others.map(([name, count]) =>
                h(
                  "a",
                  { href: everyChange(matrix.run, { only: name }) },
                  Marks.change(name, Marks.changeCount(name, count)),
                ),
              ),
            ),
          news.updates.length > 0 &&
            h(
              "details",
              h("summary", `${Words.count(news.updates.length, "device")} took an update`),
              h(
                "ul",
                news.updates.map(([device, shifts]) =>
                  h(
                    "li",
                    h("a", { href: Route.toDevice(device) }, device),
                    ": ",
                    shifts.map(Words.shift).join(", "),
                  ),
                ),
              ),
            ),
        ),
    ];
  }

  return { draw, movement };
})();
