// The files for other tools.
"use strict";

const DataPage = (() => {
  const FILES = [
    ["cells.json", "Every cell, as harness import reads them."],
    ["cell.schema.json", "The JSON Schema of cells.json."],
    ["cells.csv", "One line a cell, for spreadsheets."],
    ["summary.md", "Fits a pull request or a job summary."],
    ["badge.svg", "Passing and failing cells at a glance."],
  ];

  const COMMAND = "harness allowlist MODEL --format json > allowlist.json";

  async function open() {
    const example = await Data.load(Data.site.example);
    const here = location.protocol === "file:" ? "SITE/" : new URL(".", location.href).href;
    return {
      title: "Data",
      content: [
        h(
          "div.heading",
          h(
            "div",
            h("h1", "Data for other tools"),
            h(
              "p.quiet",
              `Each cell's latest verdict, up to run ${Data.latest.id}. These addresses do not change.`,
            ),
          ),
        ),
        h(
          "div.cards.files",
          Dom.section(
            "Files",
            Dom.pairs(FILES.map(([name, about]) => [h("a", { href: name }, name), about])),
          ),
          Dom.section(
            "Badge",
            h("p", h("img", { src: "badge.svg", alt: Marks.tally(Data.standing.counts) })),
            Dom.copyable("Markdown for the badge", `[![GPU matrix](${here}badge.svg)](${here})`),
          ),
        ),
        h(
          "section.card.example",
          h("h2", "An allow list for your app"),
          h(
            "p",
            "It has the verdicts of ",
            h("a", { href: Route.to({ view: "phone" }) }, "Your phone"),
            ", keyed on what an app can read. Ship it with the app, or fetch it at start-up.",
          ),
          Dom.copyable("Command for the allow list", COMMAND),
          Dom.copyable("AllowList.java", example.source),
        ),
      ],
    };
  }

  return { open };
})();
