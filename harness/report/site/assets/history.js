// One cell across the runs: its strip of results, and since when it has been as it is.
"use strict";

const CellHistory = (() => {
  const STATES = { pass: "Passing", failed: "Failing", unverified: "Unverified" };

  /** Runs without a verdict on the cell neither end a streak nor start one. */
  function streak(nights, device, run) {
    const told = nights
      .filter((night) => night.run.at <= run.at)
      .map((night) => ({ run: night.run, kind: night.kindOn(device) }))
      .filter(({ kind }) => kind?.verdict);
    if (!told.length || (run.id && told.at(-1).run !== run)) return null;
    const before = told.findLastIndex(({ kind }) => kind.tone !== told.at(-1).kind.tone);
    return { ...told[before + 1], length: told.length - before - 1, before: told[before] };
  }

  const updatesOf = (device, api) =>
    (device?.updates ?? [])
      .filter((update) => !api || update.apis.includes(api))
      .map(({ run, shifts }) => ({
        run: Data.runs[run],
        text: shifts.map(Words.shift).join(", "),
      }));

  function since(nights, device, run) {
    const found = streak(nights, device, run);
    if (!found) return null;
    const night = (one) => Words.night(one.run, Data.runs);
    const state = STATES[found.kind.tone] ?? "Unsupported";
    if (!found.before) {
      return found.length > 1
        ? `${state} in all ${found.length} runs, since ${night(found)}`
        : "First result of this cell";
    }
    const was = { pass: "last passed", failed: "last failed" }[found.before.kind.tone];
    return `${state} since ${night(found)}; ${was ?? `${found.before.kind.tone} until`} ${night(found.before)}`;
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
                    href: Route.toCell(own, row, device),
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
