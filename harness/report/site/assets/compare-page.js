// Two runs, versions or Android releases side by side, or all that changed in one run.
"use strict";

const ComparePage = (() => {
  const MOST_SHIFTS = 3;
  const UNSAID = new Set(["device", "device_id", "model"]);
  const NO_DIFF = { changes: [], pairings: {}, doubts: [] };

  /** An axis has `pick()`, which reads the address and gives {title, headings, path, command}. */
  function axisOfPairs({ key, subject, values, arguments: words, pairs, left_out: leftOut }) {
    const id = subject ? `${key}:${subject}` : key;
    const ofRuns = key === "run";
    const named = (value) => (key === "android" ? `Android ${value}` : value);
    const choices = ofRuns
      ? Words.runChoices(Data.runs)
      : values.map((value) => [value, named(value)]).reverse();
    const short = (value) => (ofRuns ? Words.night(Data.run(value), Data.runs) : named(value));
    const versions = subject ? `Versions of ${subject}` : "Versions";
    const label = { run: "Runs", android: "Android releases" }[key] ?? versions;

    function position(name) {
      const typed = Route.get(name);
      if (!typed) return null;
      if (ofRuns) return Data.run(typed).at;
      if (values.includes(typed)) return values.indexOf(typed);
      const at = values.findIndex((value) => Words.sameVersion(value, typed));
      if (at < 0) throw new Error(`This site has no "${typed}" among its ${label}.`);
      return at;
    }

    function pick() {
      const second = position("after") ?? values.length - 1;
      const first = position("before") ?? (second ? second - 1 : 1);
      const [old, now] = [Math.min(first, second), Math.max(first, second)];
      const [before, after] = [values[old], values[now]];
      const go = (changes) => Route.set({ axis: id, before, after, only: null, ...changes });
      return {
        title: `${short(before)} → ${short(after)}`,
        headings: [short(before), short(after)],
        path: pairs[`${old} ${now}`],
        lacking:
          old === now
            ? "Choose two different sides."
            : "This site holds no diff of these two runs. The command below makes it.",
        command: old !== now && `harness diff ${words[old]} ${words[now]}`,
        selects: [
          Dom.select("Before", choices, before, (value) => go({ before: value })),
          Dom.select("After", choices, after, (value) => go({ after: value })),
        ],
      };
    }

    const oldest = leftOut ? ` For the ${leftOut} oldest, use the command.` : "";
    const note = !ofRuns && `Each cell is its latest verdict on that side.${oldest}`;
    return { id, key, label, note, pick };
  }

  /** The changes behind the news at the top of a matrix. */
  function axisOfChanges() {
    async function pick() {
      const run = Data.run(Route.get("after"));
      const choices = Words.runChoices(Data.runs);
      if (Data.standing !== Data.latest) choices.unshift(["", "Latest verdicts"]);
      const standing = run === Data.standing;
      return {
        title: standing ? "The latest changes" : `Changes of ${Words.night(run, Data.runs)}`,
        headings: ["Before", "After"],
        path: (await Data.load(run.news)).diff,
        command: standing ? "harness diff" : `harness matrix ${run.argument}`,
        selects: Dom.select("Run", choices, run.id, (after) => Route.set({ after, only: null })),
      };
    }
    const note = "Each cell is held against its verdict before.";
    return { id: "changes", label: "What a run changed", note, pick };
  }

  function axesOf(tables) {
    const axes = tables.map(axisOfPairs);
    const several = Data.runs.length > 1 || Data.site.runs_left_out > 0;
    return several ? [...axes, axisOfChanges()] : axes;
  }

  function side(cell, other) {
    if (!cell) return h("span.quiet", "not run");
    const elsewhere = other && other.device.name !== cell.device.name;
    const held = cell.run.at >= 0 && cell.kind.tone !== "absent";
    const href = () => Route.toCell(cell.run, cell.row, cell.device.name);
    return [
      held ? h("a.side", { href }, Marks.said(cell.kind)) : Marks.said(cell.kind),
      elsewhere && h("small", `on ${cell.device.name}`),
      cell.run.at < 0 && h("small", Words.night(cell.run, Data.runs)),
    ];
  }

  const line =
    (axis) =>
    ({ change, before, after, paired, shifts, detail }) => {
      const { row, device } = after ?? before;
      const told = shifts.filter(([name]) => !UNSAID.has(name) && name !== axis.key);
      return h(
        "tr",
        h(
          "th",
          { scope: "row" },
          Marks.caseName(axis.key === "version" ? { ...row, subject: null, version: null } : row),
        ),
        h(
          "td",
          h("a", { href: Route.toDevice(device.name) }, device.name),
          Marks.noGpu([(after ?? before).facts]),
          paired && paired !== "same device" && h("small", `paired by: ${paired}`),
        ),
        h("td", Marks.change(change), detail && h("small", detail)),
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
    const picked = await axis.pick();
    const diff = picked.path ? await Pairs.load(picked.path) : NO_DIFF;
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
          Route.set({ only: on ? [...only, name] : only });
        },
      );
      return [name, toggle];
    });

    function whyNothing() {
      if (!picked.path) return picked.lacking;
      if (diff.changes.length) return "No change matches these filters.";
      if (diff.unanswered) return "No cell that has an answer changed.";
      if (paired || axis.id === "changes") return "No cell changed.";
      return "These two have no case in common.";
    }

    function update() {
      const [only, wanted] = [Route.all("only"), Words.matcher(Route.get("q"))];
      for (const [name, toggle] of switches) toggle.control.checked = only.includes(name);
      const about = ({ row, device }) =>
        [row.case, row.api, row.subject, row.version, device.name].join("|");
      const found = diff.changes.filter(
        ({ change, before, after }) =>
          (!only.length || only.includes(change)) &&
          wanted([after, before].filter(Boolean).map(about).join("|")),
      );
      Dom.put(
        holder,
        found.length
          ? Dom.table(
              "Changes",
              ["Case", "Device", "Change", ...picked.headings, "What else differs"],
              Dom.pagedRows(found, 50, line(axis)),
            )
          : h("p.empty", whyNothing()),
      );
    }

    return {
      title: "Compare",
      update,
      content: [
        h(
          "div.heading",
          h(
            "div",
            h("h1", picked.title),
            diff.unanswered > 0 &&
              h(
                "p.unanswered",
                Marks.change("lost", `No answer for ${Words.count(diff.unanswered, "cell")}.`),
              ),
            diff.doubts.map((doubt) => h("p.notice", doubt)),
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
            (id) => Route.set({ axis: id, before: null, after: null, only: null }),
          ),
          Route.search("Case or device", "Search changes", "q"),
          picked.selects,
        ),
        switches.length > 0 &&
          h(
            "div.toggles",
            { role: "group", "aria-label": "Show only" },
            switches.map(([, toggle]) => toggle),
          ),
        holder,
        picked.command && Dom.copyable("The same diff in a terminal", picked.command),
      ],
    };
  }

  return { open, identity: ["axis", "before", "after"] };
})();
