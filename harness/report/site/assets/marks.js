// How a cell, a case and a device are drawn, wherever they appear.
"use strict";

const Marks = (() => {
  const STAGES = ["compile", "allocation", "execution"];
  const OUTCOMES = new Map([
    ["pass", ["✓", "pass"]],
    ["unverified", ["○", "unverified"]],
    ["fail", ["✕", "fail"]],
    ["wrong", ["≠", "wrong"]],
    ["crash", ["!", "crash"]],
    ["hang", ["∞", "hang"]],
    ["fallback", ["↓", "CPU"]],
    ["unsupported", ["", "n/a"]],
    ["skipped", ["", "skip"]],
    ["error", ["", "error"]],
    ["not run", ["", "not run"]],
  ]);
  const CHANGES = new Map([
    ["regression", ["▼", "regression"]],
    ["failing", ["✕", "failing"]],
    ["lost", ["?", "lost"]],
    ["fix", ["▲", "fixed"]],
    ["changed", ["◆", "changed"]],
    ["flaky", ["~", "flaky"]],
    ["slower", ["−", "slower"]],
    ["faster", ["+", "faster"]],
    ["grew", ["↑", "shaders grew"]],
    ["shrank", ["↓", "shaders shrank"]],
    ["edited", ["✎", "edited"]],
    ["added", ["+", "added"]],
    ["removed", ["−", "removed"]],
  ]);
  const NOT_RUN = { outcome: "not run", tone: "absent" };

  const glyph = (outcome) => OUTCOMES.get(outcome)?.[0] ?? "?";

  const say = (kind) => kind?.text ?? "not run";

  /** Three stages where they are known, else one word. Hidden from screen readers: use `say`. */
  function cell(known) {
    const kind = known ?? NOT_RUN;
    const word =
      kind.tone === "failed" && kind.stage === "load"
        ? "load"
        : (OUTCOMES.get(kind.outcome)?.[1] ?? kind.outcome);
    // That word fills the mark.
    const sign = kind.tone === "unverified" ? "" : glyph(kind.outcome);
    const parts = kind.segments
      ? kind.segments.map(([outcome, tone]) => h(`i.${tone}`, outcome && glyph(outcome)))
      : h(`i.${kind.tone}.whole`, `${sign} ${word}`.trim());
    return h(kind.flaky ? "span.mark.flaky" : "span.mark", { "aria-hidden": "true" }, parts);
  }

  /** The words beside a mark. Where it spells them out itself, only screen readers get them. */
  function caption(kind) {
    const spelt = !kind?.segments && say(kind) === OUTCOMES.get((kind ?? NOT_RUN).outcome)?.[1];
    return h(spelt ? "span.unseen" : "span", say(kind));
  }

  const said = (kind) => h("span.said", cell(kind), caption(kind));

  /** One square, for strips of history. */
  function dot(known) {
    const kind = known ?? NOT_RUN;
    const neutral = { error: "?", unsupported: "–", skipped: "›", unreached: "" }[kind.tone];
    return h(
      kind.flaky ? "span.mark.dot.flaky" : "span.mark.dot",
      { "aria-hidden": "true" },
      h(`i.${kind.tone}`, neutral ?? glyph(kind.outcome)),
    );
  }

  const changeGlyph = (name) => CHANGES.get(name)?.[0] ?? "◆";
  const changeWord = (name) => CHANGES.get(name)?.[1] ?? name;
  const changeCount = (name, count) =>
    Words.count(count, changeWord(name), name === "regression" ? "regressions" : changeWord(name));
  const change = (name, text = changeWord(name)) =>
    h(
      "span.change",
      { "data-change": name },
      h("span", { "aria-hidden": "true" }, changeGlyph(name)),
      " ",
      text,
    );

  // The tag of a device that has no GPU, from the facts of any of its APIs. Null for a real one.
  const noGpu = (facts) => {
    const tag = (text, title) => h("span.tag.software", { title }, text);
    if (facts.some((own) => own?.software)) return tag("software", "A CPU driver, not a GPU");
    if (facts.some((own) => own?.compile_only))
      return tag("Mesa compiler", "Compiles only. It is not the vendor's Android driver");
    return null;
  };

  const tags = (row) => [
    row.version && h("span.tag.version", { title: row.subject }, row.version),
    row.api && h("span.tag", Words.api(row.api)),
  ];

  function caseName(row, href) {
    const [group, name] = Words.split(row.case);
    return h(
      "span.case",
      h("span", href ? h("a.name", { href }, name) : h("span.name", name), tags(row)),
      name !== row.case && h("small", group),
    );
  }

  function legend() {
    const whole = (outcome) => cell({ outcome, tone: outcome });
    const failed = (outcome) => dot({ outcome, tone: "failed" });
    const entries = [
      [cell({ segments: STAGES.map(() => ["pass", "pass"]) }), STAGES.join(" · ")],
      [failed("fail"), "fail"],
      [failed("wrong"), "wrong values"],
      [failed("crash"), "crash"],
      [failed("hang"), "hang"],
      [failed("fallback"), "ran on CPU"],
      [dot({ outcome: "pass", tone: "pass", flaky: true }), "flaky"],
      [dot({ outcome: "unverified", tone: "unverified" }), "unverified"],
      [whole("unsupported"), "unsupported"],
      [whole("error"), "not the GPU"],
    ];
    return h(
      "ul.legend",
      { "aria-label": "Legend" },
      entries.map(([mark, text]) => h("li", mark, text)),
    );
  }

  /** Cells by tone, as one bar. */
  const bar = (counts) =>
    h(
      "span.bar",
      { "aria-hidden": "true" },
      ["pass", "failed", "unverified", "error", "unsupported", "skipped", "absent", "unknown"]
        .filter((tone) => counts[tone])
        .map((tone) => h(`i.${tone}`, { style: { flexGrow: counts[tone] } })),
    );

  const tally = (counts) =>
    [
      ["pass", "pass"],
      ["failed", "fail"],
      ["unverified", "unverified"],
      ["error", "error"],
      ["unsupported", "unsupported"],
      ["skipped", "skipped"],
      ["absent", "not run"],
      ["unknown", "other"],
    ]
      .filter(([tone]) => counts[tone])
      .map(([tone, word]) => `${counts[tone].toLocaleString("en")}\u00a0${word}`)
      .join(" · ");

  return {
    STAGES,
    say,
    said,
    caption,
    cell,
    dot,
    change,
    changeGlyph,
    changeWord,
    changeCount,
    noGpu,
    tags,
    caseName,
    legend,
    bar,
    tally,
    changes: [...CHANGES.keys()],
  };
})();
