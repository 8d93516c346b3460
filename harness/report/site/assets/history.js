// One cell across the runs: its strip of results, and since when it has been as it is.
"use strict";

const CellHistory = (() => {
  const updatesOf = (device, api) =>
    (device?.updates ?? [])
      .filter((update) => !api || update.apis.includes(api))
      .map(({ run, shifts }) => ({
        run: Data.runs[run],
        text: shifts.map(Words.shift).join(", "),
      }));

  /** Since when a cell has been in this very state. Runs without a verdict on it are passed over. */
  async function since({ run, row, device, kind }) {
    const [nights, earlier] = await Promise.all([
      Data.history(row),
      Data.earlier(row, device.today),
    ]);
    const held = nights
      .filter((night) => night.run.at <= run.at)
      .map((night) => ({ run: night.run, kind: night.kindOn(device.today) }));
    const told = [...(earlier ?? []), ...held].filter((one) => one.kind?.verdict);
    const date = (one) => Words.night(one.run, Data.runs);
    const last = told.at(-1);
    if (!last) return null;
    if (!kind.verdict) return `Last verdict: ${last.kind.text}, ${date(last)}`;

    const at = told.findLastIndex((one) => one.kind.text !== kind.text);
    const [before, first] = [told[at], told[at + 1]];
    if (!first) return null;
    if (!before) {
      if (Data.site.runs_left_out && !earlier) return `Since ${date(first)} or earlier`;
      return first === last ? "Its first verdict" : `Since its first verdict, ${date(first)}`;
    }
    const passed = told.slice(0, at + 1).findLast((one) => one.kind.counted === "pass");
    const parts = [`Since ${date(first)}`];
    if (before !== passed) parts.push(`${before.kind.text} until ${date(before)}`);
    if (passed && kind.counted !== "pass") parts.push(`last passed ${date(passed)}`);
    return parts.join("; ");
  }

  function strip(nights, row, device, run, updates) {
    const byRun = new Map(nights.map((night) => [night.run, night.kindOn(device)]));
    const first = nights.find((night) => night.kindOn(device));
    if (!first) return h("p.quiet", "No run of this site has the cell.");
    const runs = Data.runs.slice(first.run.at);
    const relevant = updates.filter((update) => update.run.at > runs[0].at);
    return [
      h(
        "ol.strip",
        runs.map((own) => {
          const kind = byRun.get(own);
          const update = relevant
            .filter((one) => one.run === own)
            .map(({ text }) => text)
            .join(", ");
          const title = `${Words.moment(own)}: ${Marks.say(kind)}${update && `; updated: ${update}`}`;
          return h(
            update ? "li.updated" : "li",
            kind
              ? h(
                  "a",
                  {
                    href: Route.toCell(own, row, Data.nameIn(own, device)),
                    title,
                    "aria-label": title,
                    "aria-current": own === run ? "true" : null,
                  },
                  Marks.dot(kind),
                )
              : h("span", { title, role: "img", "aria-label": title }, Marks.dot(kind)),
          );
        }),
      ),
      runs.length > 1 &&
        h(
          "p.quiet",
          `${Words.night(runs[0], Data.runs)} to ${Words.night(runs.at(-1), Data.runs)}`,
        ),
      updateList(relevant),
    ];
  }

  const updateList = (updates) =>
    updates.length > 0 &&
    h(
      "ul.updates",
      updates.map((update) =>
        h("li", h("b", `↑ ${Words.night(update.run, Data.runs)}`), " ", update.text),
      ),
    );

  return { since, strip, updatesOf, updateList };
})();
