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
  // Each verdict that cells are counted by, with its tone and its words.
  const COUNTED = [
    ["pass", "pass", "pass"],
    ["failed", "failed", "fail"],
    ["known failure", "failed", "known failure", "known failures"],
    ["flaky", "error", "flaky"],
    ["unverified", "unverified", "unverified"],
    ["error", "error", "error", "errors"],
    ["unsupported", "unsupported", "unsupported"],
    ["skipped", "skipped", "skipped"],
    ["not run", "absent", "not run"],
    ["unknown outcome", "unknown", "other"],
  ];
  const FAILING = ["failed", "known failure"];
  const UNANSWERED = ["error", "not run", "unknown outcome"];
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

  const subject = (row) => [row.subject, row.version].filter(Boolean).join(" ");

  const tags = (row) => [
    subject(row) && Dom.clipped("span.tag.version", subject(row), (row.version ?? "").length || 8),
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

  /** Cells by verdict, as one bar. */
  const bar = (counts) =>
    h(
      "span.bar",
      { "aria-hidden": "true" },
      COUNTED.filter(([name]) => counts[name]).map(([name, tone]) =>
        h(`i.${tone}`, { style: { flexGrow: counts[name] } }),
      ),
    );

  const tally = (counts) =>
    COUNTED.filter(([name]) => counts[name])
      .map(([name, , word, plural = word]) =>
        Words.count(counts[name], word, plural).replaceAll(" ", "\u00a0"),
      )
      .join(" · ");

  const sum = (counts, names) => names.reduce((total, name) => total + (counts[name] ?? 0), 0);

  /** The cells that passed or failed, be it now and then or as expected. */
  const tested = (counts) => sum(counts, ["pass", "flaky", ...FAILING]);

  return {
    STAGES,
    FAILING,
    UNANSWERED,
    sum,
    tested,
    subject,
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
