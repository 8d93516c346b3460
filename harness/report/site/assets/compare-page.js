// Two runs, versions or Android releases, side by side.
"use strict";

const ComparePage = (() => {
  const MOST_SHIFTS = 3;
  const UNSAID = new Set(["device", "device_id", "model"]);
  const quoted = (text) =>
    /^[\w=.:+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

  /** Each has `choices` of [value, label], newest first, and `diff(before, after)`. */
  function axesOf(tables) {
    const runs = {
      id: "run",
      label: "Runs",
      choices: Words.runChoices(Data.runs),
      short: (id) => Words.night(Data.run(id), Data.runs),
      note: "Timings are not compared here: see Benchmarks.",
      diff: async (before, after) => ({
        ...(await Pairs.ofRuns(Data.run(before), Data.run(after))),
        command: `harness diff ${quoted(`run=${before}`)} ${quoted(`run=${after}`)}`,
      }),
    };
    const others = tables.axes.map(({ key, subject, values, pairs, left_out: leftOut }) => ({
      id: subject ? `${key}:${subject}` : key,
      key,
      ordered: true,
      label:
        key === "android" ? "Android releases" : subject ? `Versions of ${subject}` : "Versions",
      choices: values
        .map((value) => [value, key === "android" ? `Android ${value}` : value])
        .reverse(),
      note:
        "Each cell is its latest verdict on that side." +
        (leftOut ? ` For the ${leftOut} oldest, use the command.` : ""),
      diff: (before, after) =>
        Pairs.ofShard(pairs[`${values.indexOf(before)} ${values.indexOf(after)}`]),
    }));
    return [...(Data.runs.length > 1 ? [runs] : []), ...others];
  }

  function side(cell, other) {
    if (!cell) return h("span.quiet", "not run");
    const elsewhere = other && other.device.name !== cell.device.name;
    return [
      h(
        "a.side",
        { href: () => Route.toCell(cell.run, cell.row, cell.device.name) },
        Marks.said(cell.kind),
      ),
      elsewhere && h("small", `on ${cell.device.name}`),
    ];
  }

  const line =
    (axis) =>
    ({ change, before, after, paired, shifts = [], timing }) => {
      const { row, device } = after ?? before;
      const told = shifts.filter(([name]) => !UNSAID.has(name) && name !== axis.key);
      return h(
        "tr",
        h(
          "th",
          { scope: "row" },
          Marks.caseName(axis.key === "version" ? { ...row, version: null } : row),
        ),
        h(
          "td",
          h("a", { href: Route.toDevice(device.name) }, device.name),
          Marks.noGpu([(after ?? before).facts]),
          paired && paired !== "same device" && h("small", `paired by: ${paired}`),
        ),
        h("td", Marks.change(change), timing && h("small", timing)),
        h("td.before", side(before, after)),
        h("td.after", side(after, before)),
        h(
          "td",
          { title: told.map(Words.shift).join("\n") || null },
          told.slice(0, MOST_SHIFTS).map((shift) => h("span.shift", Words.shift(shift))),
          told.length > MOST_SHIFTS &&
            h(
              "details",
              h("summary", `${told.length - MOST_SHIFTS} more`),
              told.slice(MOST_SHIFTS).map((shift) => h("span.shift", Words.shift(shift))),
            ),
        ),
      );
    };

  function sidesOf(axis) {
    const values = axis.choices.map(([value]) => value);
    const after = Route.get("after") || values[0];
    const before = Route.get("before") || (values[values.indexOf(after) + 1] ?? values[0]);
    const unknown = [before, after].find((value) => !values.includes(value));
    if (unknown) throw new Error(`This site has no "${unknown}" among its ${axis.label}.`);
    const backwards = axis.ordered && values.indexOf(before) < values.indexOf(after);
    return backwards ? [after, before] : [before, after];
  }

  async function open() {
    const axes = axesOf(await Data.load(Data.site.compare));
    if (!axes.length) {
      return {
        title: "Compare",
        content: h(
          "div.card.empty",
          h("h1", "Nothing to compare yet"),
          h("p", "It takes two runs, two versions of a subject or two Android releases."),
        ),
      };
    }
    const axis = Route.get("axis") ? axes.find(({ id }) => id === Route.get("axis")) : axes[0];
    if (!axis) throw new Error(`This site cannot compare by "${Route.get("axis")}".`);
    const [before, after] = sidesOf(axis);
    const labels = [before, after].map(axis.short ?? ((value) => new Map(axis.choices).get(value)));
    const diff = before === after ? { changes: [], pairings: {} } : await axis.diff(before, after);
    const counts = Marks.changes
      .map((name) => [name, diff.changes.filter(({ change }) => change === name).length])
      .filter(([, count]) => count);
    const paired = Object.entries(diff.pairings)
      .map(([way, count]) => `${count.toLocaleString("en")} by ${way}`)
      .join(", ");
    const holder = h("div.card.flush.stacks.sides");
    const switches = counts.map(([name, count]) => {
      const toggle = Dom.toggle(
        Marks.changeCount(name, count),
        false,
        (on) => {
          const only = Route.all("only").filter((one) => one !== name);
          Route.set({ only: on ? [...only, name] : only }, { replace: true });
        },
      );
      return [name, toggle];
    });
    const search = Dom.search("Case or device", "Search changes", Route.get("q"), (q) =>
      Route.set({ q }, { replace: true }),
    );

    function update() {
      const [only, wanted] = [Route.all("only"), Words.matcher(Route.get("q"))];
      for (const [name, toggle] of switches) toggle.control.checked = only.includes(name);
      const found = diff.changes.filter(
        ({ change, before: old, after: now }) =>
          (!only.length || only.includes(change)) &&
          wanted([(now ?? old).row.case, old?.device.name, now?.device.name].join("|")),
      );
      const nothing =
        before === after
          ? "Choose two different sides."
          : diff.changes.length
            ? "No change matches these filters."
            : paired
              ? `No cell ${diff.unanswered ? "that has an answer " : ""}changed.`
              : "These two have no case in common.";
      Dom.put(
        holder,
        found.length
          ? Dom.table(
              "Changes",
              ["Case", "Device", "Change", ...labels, "What else differs"],
              Dom.pagedRows(found, 50, line(axis)),
            )
          : h("p.empty", nothing),
      );
    }

    const pick = (changes) => Route.set({ axis: axis.id, before, after, only: null, ...changes });
    return {
      title: "Compare",
      update,
      content: [
        h(
          "div.heading",
          h(
            "div",
            h("h1", `${labels[0]} → ${labels[1]}`),
            diff.unanswered > 0 &&
              h(
                "p.unanswered",
                Marks.change("lost", `No answer for ${Words.count(diff.unanswered, "cell")}.`),
              ),
            h("p.quiet", paired && `Cells paired: ${paired}. `, axis.note),
          ),
        ),
        h(
          "div.controls",
          { role: "search" },
          Dom.select(
            "Compare",
            axes.map(({ id, label }) => [id, label]),
            axis.id,
            (id) => pick({ axis: id, before: null, after: null }),
          ),
          search,
          Dom.select("Before", axis.choices, before, (value) => pick({ before: value })),
          Dom.select("After", axis.choices, after, (value) => pick({ after: value })),
        ),
        switches.length > 0 &&
          h(
            "div.toggles",
            { role: "group", "aria-label": "Show only" },
            switches.map(([, toggle]) => toggle),
          ),
        holder,
        diff.command && Dom.copyable("The same diff in a terminal", diff.command),
      ],
    };
  }

  return { open, identity: ["axis", "before", "after"] };
})();
