// Builds elements. Strings only ever become text nodes, so nothing from a device is markup.
"use strict";

const Dom = (() => {
  /** For a link that extends the current address, which may change after the link is drawn. */
  function follow(link, address) {
    const refresh = () => link.setAttribute("href", address());
    for (const event of ["pointerdown", "focus", "click"]) link.addEventListener(event, refresh);
    refresh();
  }

  function fill(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes ?? {})) {
      if (value == null || value === false) continue;
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (name === "style") Object.assign(element.style, value);
      else if (name === "href" && typeof value === "function") follow(element, value);
      else element.setAttribute(name, value === true ? "" : value);
    }
    for (const child of children.flat(Infinity)) {
      if (child != null && child !== false && child !== "") element.append(child);
    }
    return element;
  }

  /** h("a.tag.small", {href}, ...children); the attributes may be left out. */
  const maker =
    (create) =>
    (selector, ...rest) => {
      const [tag, ...classes] = selector.split(".");
      const attributes = rest[0]?.constructor === Object ? rest.shift() : null;
      const element = fill(create(tag), attributes, rest);
      if (classes.length) element.classList.add(...classes);
      return element;
    };
  const h = maker((tag) => document.createElement(tag));
  const svg = maker((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

  const put = (parent, ...children) => {
    parent.replaceChildren();
    return fill(parent, null, children);
  };

  /** `options` are [value, label] pairs. */
  function select(label, options, value, onchange) {
    const choices = options.map(([own, text]) =>
      h("option", { value: own, selected: own === value }, text),
    );
    const control = h(
      "select",
      { "data-control": label, onchange: () => onchange(control.value) },
      choices,
    );
    return h("label.field", h("span", label), control);
  }

  function search(label, placeholder, value, oninput) {
    const control = h("input", {
      type: "search",
      value,
      placeholder,
      spellcheck: "false",
      autocapitalize: "off",
      "data-control": label,
      oninput: () => oninput(control.value),
    });
    return h("label.field.grow", h("span", label), control);
  }

  function toggle(label, checked, onchange) {
    const control = h("input", {
      type: "checkbox",
      checked,
      "data-control": label,
      onchange: () => onchange(control.checked),
    });
    return h("label.toggle", control, label);
  }

  /** One line that loses its middle where it is too long, since names differ at their end. */
  function clipped(selector, text, kept = 14) {
    const letters = [...text];
    const cut = letters.length - Math.min(kept, Math.ceil(letters.length / 2));
    return h(
      `${selector}.clipped`,
      h("span", letters.slice(0, cut).join("")),
      h("span", h("bdi", letters.slice(cut).join(""))),
    );
  }

  const scroller = (selector, label, ...children) =>
    h(selector, { tabindex: 0, role: "group", "aria-label": label }, children);

  const table = (label, headings, rows) =>
    scroller(
      "div.table",
      label,
      h(
        "table",
        h(
          "thead",
          h(
            "tr",
            headings.map((text) => h("th", { scope: "col" }, text)),
          ),
        ),
        rows,
      ),
    );

  /** Fills `parent` a page at a time, with a button for the next page. */
  function paged(parent, items, size, draw, holder = (button) => button) {
    const show = (from) => {
      fill(parent, null, items.slice(from, from + size).map(draw));
      const left = items.length - from - size;
      if (left <= 0) return;
      const more = holder(
        h(
          "button.more",
          {
            onclick: () => {
              const last = more.previousElementSibling;
              more.remove();
              show(from + size);
              last.nextElementSibling.querySelector("a")?.focus();
            },
          },
          `Show more (${left.toLocaleString("en")} left)`,
        ),
      );
      parent.append(more);
    };
    show(0);
    return parent;
  }

  const pagedRows = (items, size, draw) =>
    paged(h("tbody"), items, size, draw, (button) => h("tr", h("td", { colspan: 99 }, button)));

  function copyable(label, text) {
    const code = scroller("pre", label, text);
    const button = h(
      "button",
      {
        "aria-label": `Copy: ${label}`,
        onclick: async () => {
          getSelection().selectAllChildren(code);
          const copied = await navigator.clipboard?.writeText(text).then(
            () => true,
            () => false,
          );
          button.textContent = copied ? "Copied" : "Selected";
        },
      },
      "Copy",
    );
    return h("div.copyable", code, button);
  }

  const pairs = (entries) =>
    h(
      "dl.pairs",
      entries
        .filter(([, value]) => value != null && value !== "")
        .map(([name, value]) =>
          h("div", h("dt", name), h("dd", value instanceof Node ? value : String(value))),
        ),
    );

  const section = (title, ...children) => h("section.card", h("h2", title), children);

  return {
    h,
    svg,
    put,
    select,
    search,
    toggle,
    clipped,
    scroller,
    table,
    paged,
    pagedRows,
    copyable,
    pairs,
    section,
  };
})();

const { h } = Dom;
