// The matrix itself: sticky headers, only the visible cells in the page, and arrow keys.
"use strict";

class Grid {
  static ROW = 32;
  static SPARE = 4;

  constructor(matrix, onfold) {
    Object.assign(this, { matrix, onfold, line: 0, column: -1 });
    this.head = h("div.grid-head", { role: "rowgroup" });
    this.body = h("div.grid-body", { role: "rowgroup" });
    this.element = h(
      "div.grid",
      {
        role: "grid",
        tabindex: 0,
        "aria-label": "Cases by device",
        "aria-readonly": "true",
        onscroll: () => this.draw(),
        onkeydown: (event) => this.key(event),
        onclick: (event) => this.click(event),
      },
      this.head,
      this.body,
    );
    new ResizeObserver(() => requestAnimationFrame(() => this.measure())).observe(this.element);
  }

  show(layout, changeAt) {
    Object.assign(this, layout, { changeAt });
    this.line = Math.max(0, Math.min(this.line, this.lines.length - 1));
    this.column = Math.min(this.column, this.columns.length - 1);
    this.banded = this.columns.some((column) => column.band);
    this.element.setAttribute("aria-rowcount", this.lines.length + 1 + this.banded);
    this.element.setAttribute("aria-colcount", this.columns.length + 1);
    this.body.style.height = `${this.lines.length * Grid.ROW}px`;
    this.measure();
  }

  measure() {
    const room = this.element.clientWidth;
    if (!room || !this.lines) return;
    const narrow = room < 600;
    const least = narrow ? Math.round(room * 0.44) : Math.min(380, Math.round(room * 0.32));
    const share = Math.floor((room - least) / this.columns.length);
    const compilers = this.columns.some(({ setups }) => setups.some((s) => s.facts.compile_only));
    // Their label is wider than any other.
    const slimmest = Math.max(narrow ? 68 : 76, compilers ? 100 : 0);
    this.width = Math.max(slimmest, Math.min(260, share));
    this.label = Math.max(least, room - this.width * this.columns.length);
    this.scrolls = this.width * this.columns.length > room - least;
    this.element.style.setProperty("--label", `${this.label}px`);
    this.element.style.setProperty("--column", `${this.width}px`);
    this.element.style.setProperty("--total", `${this.label + this.width * this.columns.length}px`);
    this.drawHead();
    this.window = null;
    this.draw();
  }

  drawHead() {
    const bands = [];
    for (const column of this.columns) {
      column.first = bands.at(-1)?.name !== column.band;
      if (column.first) bands.push({ name: column.band, span: 0 });
      bands.at(-1).span += 1;
    }
    const band = ({ name, span }) =>
      h(
        "div.band",
        {
          role: "columnheader",
          "aria-colspan": span,
          title: name,
          style: { width: `${span * this.width}px` },
        },
        h("span", Words.shortened(name, Math.max(24, Math.floor((span * this.width) / 3)))),
      );
    Dom.put(
      this.head,
      this.banded &&
        h(
          "div.line.bands",
          { role: "row", "aria-rowindex": 1 },
          h("div.label", { role: "gridcell" }),
          bands.map(band),
        ),
      h(
        "div.line",
        { role: "row", "aria-rowindex": 1 + this.banded },
        h("div.label", { role: "columnheader" }, "Case"),
        this.columns.map((column) => this.heading(column)),
      ),
    );
  }

  heading({ device, setups, first }) {
    const told = (name) => [...new Set(setups.map((setup) => setup.facts[name]).filter(Boolean))];
    const android = told("android").map((release) => `Android ${release}`);
    const gpu = told("gpu").join(", ");
    const software = setups.some((setup) => setup.facts.software);
    const drivers = setups.map(({ facts }) =>
      [software && (facts.family ?? facts.gpu), facts.driver].filter(Boolean).join(" "),
    );
    const system = android.length ? android : [...new Set(drivers)].filter(Boolean);
    // The last word is the number that tells "Adreno 740" from "Adreno 750".
    const small = (text) => Dom.clipped("small", text, /[ -]?[^ -]{0,7}$/.exec(text)[0].length);
    const title = [device.name, ...told("model"), gpu, ...android, ...told("driver")];
    return h(
      first ? "div.device.first" : "div.device",
      { role: "columnheader", title: title.filter(Boolean).join("\n") },
      h(
        "a",
        { href: Route.toDevice(device.today), tabindex: -1 },
        Words.shortened(device.name, 2 * Math.floor(this.width / 5)),
      ),
      Marks.noGpu(setups.map((setup) => setup.facts)) ?? small(gpu),
      small(system.join(", ")),
    );
  }

  draw() {
    const { scrollTop, scrollLeft, clientHeight, clientWidth } = this.element;
    const span = (from, size, step, most) => {
      const start = Math.floor(from / step / Grid.SPARE) * Grid.SPARE;
      const end = start + Math.ceil(size / step) + Grid.SPARE + 1;
      return [Math.max(0, start - Grid.SPARE), Math.min(most, end)];
    };
    const [top, bottom] = span(scrollTop, clientHeight, Grid.ROW, this.lines.length);
    const [left, right] = span(
      scrollLeft,
      clientWidth - this.label,
      this.width,
      this.columns.length,
    );
    const window = [top, bottom, left, right].join();
    if (window !== this.window) {
      this.window = window;
      Dom.put(
        this.body,
        this.lines.slice(top, bottom).map((line, at) => this.drawLine(line, top + at, left, right)),
      );
    }
    this.body.querySelector(".active")?.classList.remove("active");
    const active = document.getElementById(`cell_${this.line}_${this.column}`);
    active?.classList.add("active");
    if (active) this.element.setAttribute("aria-activedescendant", active.id);
    else this.element.removeAttribute("aria-activedescendant");
  }

  drawLine({ group, row, failed }, at, left, right) {
    const cells = this.columns.slice(left, right).map((column, offset) => {
      const index = left + offset;
      const cell = group ? this.summary(group.counts[index], column) : this.cell(row, column);
      Object.assign(cell, { id: `cell_${at}_${index}`, ariaColIndex: index + 2, role: "gridcell" });
      cell.classList.toggle("first", column.first);
      if (!offset) cell.style.marginLeft = `${left * this.width}px`;
      return cell;
    });
    const label = { role: "rowheader", id: `cell_${at}_-1`, "aria-colindex": 1 };
    return h(
      group ? "div.line.group" : "div.line.row",
      { role: "row", "aria-rowindex": at + 2 + this.banded, style: { top: `${at * Grid.ROW}px` } },
      group
        ? h(
            "div.label",
            { ...label, "aria-expanded": String(group.open), title: group.name },
            h("span.name", h("bdi", group.name)),
            h("small", group.rows.length.toLocaleString("en")),
          )
        : h(
            "div.label",
            { ...label, title: `${row.case} ${Marks.subject(row)}`.trim() },
            Dom.clipped("span.name", Words.split(row.case)[1]),
            h(
              "span.tags",
              Marks.tags(row),
              this.scrolls &&
                failed > 0 &&
                h(
                  "span.tag.failures",
                  { title: `Fails in ${Words.count(failed, "column")}` },
                  `✕ ${failed}`,
                ),
            ),
          ),
      cells,
    );
  }

  summary(counts, { device }) {
    const { pass = 0, flaky = 0, unverified = 0 } = counts;
    const failed = Marks.sum(counts, Marks.FAILING);
    const unanswered = Marks.sum(counts, Marks.UNANSWERED);
    const rows = Marks.sum(counts, Object.keys(counts));
    // The first that applies stands for the whole group.
    const [, tone, text] = [
      [failed, "failed", `✕ ${failed}`],
      [unanswered, "error", `? ${unanswered}`],
      [flaky, "error", `~ ${flaky}`],
      [unverified, "unverified", `○ ${unverified}`],
      [pass && pass === rows, "pass", `✓ ${pass}`],
      [pass, "none", `${pass} of ${rows}`],
      [true, "none", "–"],
    ].find(([applies]) => applies);
    const title = `${device.name}: ${Marks.tally(counts) || "not run"}`;
    return h(
      "div.slot",
      { title, "aria-label": title },
      h("span.sum", { "data-tone": tone }, text),
    );
  }

  cell(line, column) {
    const row = Layout.rowAt(this.matrix, line, column);
    if (!row) return h("div.slot");
    const kind = this.matrix.kind(row, column.device);
    const change = kind && this.changeAt(row, column.device);
    const title =
      `${column.device.name}: ${Marks.say(kind)}` + (change ? `; ${Marks.changeWord(change)}` : "");
    return h(
      kind ? "div.slot.opens" : "div.slot",
      { title, "aria-label": title },
      Marks.cell(kind),
      change && h("span.delta", { "data-change": change }, Marks.changeGlyph(change)),
    );
  }

  activate() {
    const { group, row: line } = this.lines[this.line] ?? {};
    if (group) return this.onfold(group.name);
    const column = this.columns[this.column];
    const row = line && column && Layout.rowAt(this.matrix, line, column);
    if (row && this.matrix.kind(row, column.device)) {
      Route.go(Route.toCell(this.matrix.run, row, column.device.name));
    }
  }

  click(event) {
    const target = event.target.closest("[id^=cell_]");
    if (!target) return;
    [this.line, this.column] = target.id.split("_").slice(1).map(Number);
    this.draw();
    this.activate();
  }

  key(event) {
    if (event.altKey || event.metaKey) return;
    if (event.key === "Enter" || event.key === " ") {
      event.preventDefault();
      return this.activate();
    }
    const view = this.element;
    const height = view.clientHeight - this.head.offsetHeight;
    const page = Math.floor(height / Grid.ROW);
    const far = (sign) => (event.ctrlKey ? [sign * Infinity, 0] : [0, sign * Infinity]);
    const move = {
      ArrowUp: [-1, 0],
      ArrowDown: [1, 0],
      ArrowLeft: [0, -1],
      ArrowRight: [0, 1],
      PageUp: [-page, 0],
      PageDown: [page, 0],
      Home: far(-1),
      End: far(1),
    }[event.key];
    if (!move) return;
    event.preventDefault();
    this.line = Math.max(0, Math.min(this.lines.length - 1, this.line + move[0]));
    this.column = Math.max(-1, Math.min(this.columns.length - 1, this.column + move[1]));
    const reveal = (scroll, at, step, room) =>
      Math.max(Math.min(scroll, at * step), (at + 1) * step - room);
    view.scrollTop = reveal(view.scrollTop, this.line, Grid.ROW, height);
    view.scrollLeft = reveal(
      view.scrollLeft,
      Math.max(0, this.column),
      this.width,
      view.clientWidth - this.label,
    );
    this.draw();
    this.body.querySelector(".active")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}
