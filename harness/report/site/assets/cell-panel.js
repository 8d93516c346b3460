// Everything about one cell, in a panel over the current view.
"use strict";

const CellPanel = (() => {
  const dialog = document.querySelector("dialog");
  const part = (title, ...children) => h("section", h("h3", title), children);
  const text = (title, content) => content && part(title, Dom.scroller("pre.log", title, content));
  const list = (title, items) =>
    items?.length > 0 &&
    part(
      title,
      h(
        "ul.plain",
        items.map((item) => h("li", item)),
      ),
    );

  function stages({ stages: outcomes }, times = {}) {
    return h(
      "ol.stages",
      outcomes.map(([stage, outcome, tone]) =>
        h(
          "li",
          Marks.dot({ outcome, tone }),
          h(
            "span",
            h("b", stage),
            h(
              "small",
              outcome ?? "not reached",
              times[stage] != null && `, ${Words.amount(times[stage], "s")}`,
            ),
          ),
        ),
      ),
    );
  }

  async function source({ name, path, marked }) {
    const { lines, numbers } = await Data.load(path);
    const places = new Map(marked);
    const code = Dom.scroller(
      "pre.source",
      `Source of ${name}`,
      lines.map((line, at) =>
        h(places.has(at) ? "mark" : "span", { "data-line": numbers[at] ?? "" }, line, "\n"),
      ),
    );
    const where = marked.length > 0 && `, error at ${[...places.values()].join(", ")}`;
    return part(
      [name.endsWith("options.txt") ? "Build options" : "Kernel source", h("small", name, where)],
      code,
    );
  }

  async function explanation(row) {
    const found = new Map(await Data.load(Data.site.explanations)).get(row.case);
    if (!found) return null;
    const notes = [...found.notes, ...(await Answers.seenToPass(row))];
    if (!found.suspects.length && !notes.length) return null;
    return part(
      ["What the failing cells share", h("small", "over all runs")],
      found.suspects.length > 0 &&
        h(
          "ol.suspects",
          found.suspects.map((suspect) => h("li", suspect)),
        ),
      notes.map((note) => h("p.quiet", note)),
    );
  }

  function measurements(nights, cell, updates) {
    const { run, device } = cell;
    const metrics = nights.find((night) => night.run === run)?.metrics ?? [];
    const drawn = metrics
      .map((metric) => {
        const { unit } = metric;
        const points = Charts.pointsOf(nights, metric).get(device.today) ?? [];
        const now = points.find((point) => point.run === run);
        return (
          now &&
          h(
            "div.metric",
            h(
              "p",
              `${metric.name}: `,
              h("b", Words.amount(now.value, unit)),
              now.low != null && h("small", ` ${Charts.spread(now, unit)}`),
            ),
            points.length > 1 &&
              metric.better &&
              Charts.lines({
                series: [{ name: device.name, points }],
                unit,
                events: updates,
                label: `${metric.name} over time`,
              }),
          )
        );
      })
      .filter(Boolean);
    return drawn.length > 0 && part("Measurements", drawn);
  }

  /** A cell of the standing names its run, which may be older than any that the site holds. */
  function runOf(cell, entry) {
    if (cell.run.id) return cell.run;
    return Data.anyRun(entry.run ?? Data.latest.id);
  }

  async function content(cell) {
    const { row, device, kind } = cell;
    const [details, nights, devices] = await Promise.all([
      (await Data.matrix(cell.run)).details(row),
      Data.history(row),
      Data.devices(),
    ]);
    const entry = details.entries[details.at[device.at]] ?? {};
    const run = runOf(cell, entry);
    const updates = CellHistory.updatesOf(
      devices.find(({ name }) => name === device.today),
      row.api,
    );
    const since = await CellHistory.since(cell);
    const [group, name] = Words.split(row.case);
    const about = [
      cell.facts.model,
      cell.facts.gpu,
      cell.facts.android && `Android ${cell.facts.android}`,
    ];
    return [
      h(
        "header",
        h(
          "div",
          name !== row.case && h("small", group),
          h("h2", { id: "panel-title" }, name, Marks.tags(row)),
          h(
            "p",
            "on ",
            h("a", { href: Route.toDevice(device.today) }, device.name),
            device.today !== device.name && ` (now ${device.today})`,
            Marks.noGpu([cell.facts]),
            h(
              "span.quiet",
              [...about, Words.moment(run)].filter(Boolean).map((one) => ` · ${one}`),
            ),
          ),
        ),
        h("button", { onclick: close, "aria-label": "Close" }, "✕"),
      ),
      h(
        "div.verdict",
        { "data-tone": kind.tone },
        h("p", h("b", Marks.say(kind)), since && h("span", since)),
        kind.unread && h("p", "It read nothing back, so a diff takes it for unverified."),
        kind.counted === "known failure" && h("p", "A known failure. It does not fail the job."),
        entry.message && Dom.scroller("pre.log", "Message", entry.message),
        kind.tone === "error" &&
          h("p", "Trouble in the rack, the harness or the case. It says nothing about the GPU."),
      ),
      kind.tone === "unverified" &&
        h("p.quiet", "No failure was seen, but nothing proves the result."),
      kind.stages.some(([, outcome]) => outcome) && stages(kind, entry.times),
      part("History", CellHistory.strip(nights, row, device.today, run, updates)),
      kind.tone === "failed" && (await explanation(row)),
      text("Build log", entry.build_log),
      await Promise.all((entry.sources ?? []).map(source)),
      text("Backtrace", entry.backtrace),
      text("Log", entry.log),
      Data.site.withheld &&
        h(
          "p.quiet",
          "Kernel source, logs and messages are left out of this site. ",
          h("code", "harness report --source"),
          " puts them in.",
        ),
      list("Attempts", entry.attempts),
      list("Errors that the case caught", entry.caught),
      list("Notes", entry.notes),
      measurements(nights, { run, device }, updates),
      part("Run it again", Dom.copyable("Command", `${details.command} ${device.option}`)),
      part(
        "Facts",
        Dom.pairs([
          ["Call", entry.call],
          ["Signal", entry.signal],
          ["Kernel", entry.kernel],
          ...Words.facts(cell.facts),
          ...Words.facts(entry.health ?? {}),
          ["Run", run.id],
        ]),
      ),
    ];
  }

  async function follow() {
    if (!Route.get("case")) return hide();
    const matrix = await Data.matrix(Data.run(Route.get("at") || Route.get("run")));
    const alike = matrix.rows.filter(
      (one) =>
        one.case === Route.get("case") &&
        (one.api ?? "").toLowerCase() === Route.get("with").toLowerCase() &&
        (one.subject ?? "") === Route.get("subject") &&
        Words.sameVersion(one.version, Route.get("version")),
    );
    const row = alike.find((one) => one.version === Route.get("version")) ?? alike[0];
    const cell = matrix.cell(row, matrix.devicesByName.get(Route.get("on")));
    if (!cell) {
      const where = matrix.run.id ? `Run ${matrix.run.id}` : "The matrix";
      throw new Error(`${where} has no cell for ${Route.get("case")} on ${Route.get("on")}.`);
    }
    const inStrip = document.activeElement?.closest(".strip");
    Dom.put(dialog, h("div.sheet", await content(cell)));
    if (!dialog.open) dialog.showModal();
    dialog.querySelector(inStrip ? ".strip [aria-current]" : "header button").focus();
    for (const mark of dialog.querySelectorAll(".source mark:first-of-type")) {
      mark.parentElement.scrollTop = mark.offsetTop - 100;
    }
  }

  const hide = () => dialog.close();

  function close(event) {
    event.preventDefault();
    Route.go(Route.withoutCell());
  }

  dialog.addEventListener("cancel", close);
  dialog.addEventListener("pointerdown", (event) => {
    if (event.target === dialog && event.offsetX < 0) close(event);
  });

  return { follow, hide };
})();
