// The top of the front page: what regressed, what is lost and what was fixed.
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

  function item(news, moved) {
    const { row, devices } = news;
    const open = (device) => () => Route.toCell(Data.standing, row, device);
    const hidden = news.count - Math.min(DEVICES, devices.length);
    return h(
      "li",
      h(
        "div.what",
        Marks.caseName(row, open(devices[0])),
        moved ? movement(news.before, news.after) : Marks.said(news.after),
      ),
      h(
        "p.where",
        "on ",
        devices
          .slice(0, DEVICES)
          .map((device, at) => [at > 0 && ", ", h("a", { href: open(device) }, device)]),
        hidden > 0 && ` and ${hidden} more`,
        news.cause && [" ", h("span.tag", news.cause)],
        news.shifts.map((shift) => [" ", h("span.shift", Words.shift(shift))]),
      ),
      news.message && h("p.message", { title: news.message }, news.message),
    );
  }

  function list(name, title, { cells, items, left_out: leftOut }) {
    const line = (news) => item(news, name !== "failing");
    return h(
      "section.card.news",
      { "data-change": name },
      h("h2", Marks.change(name, title), h("small", Words.count(cells, "cell"))),
      Dom.paged(h("ul"), items, FIRST, line, (button) => h("li.rest", button)),
      leftOut > 0 && h("p.quiet", `${leftOut} more are only in the matrix.`),
    );
  }

  function draw(news) {
    const cards = [
      ["regression", "Regressions", news.regressions],
      ["failing", "Failing", news.failing],
      ["lost", "Lost", news.lost],
      ["fix", "Fixed", news.fixes],
    ]
      .filter(([, , found]) => found.cells)
      .map((card) => list(...card));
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
                Marks.change(name, Marks.changeCount(name, count)),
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
