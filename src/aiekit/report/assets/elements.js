// Builders of elements. A string always becomes a text node, so nothing that a user wrote is ever read as markup.

const ROWS_PER_PAGE = 200;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

/** `html("td.number.quiet", {title: "…"}, …children)`. The attributes may be left out. */
function build(create, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const node = fill(create(tag), attributes, rest);
  for (const name of classes.filter(Boolean)) node.classList.add(name);
  return node;
}
const html = (selector, ...rest) => build((tag) => document.createElement(tag), selector, rest);
const svg = (selector, ...rest) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, rest);

function show(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

const grouped = (number) => number.toLocaleString("en-US");
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const hex = (number, digits = 4) => "0x" + number.toString(16).padStart(digits, "0");
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), 0);
/** Names tend to differ at their ends, so it is the middle that goes. */
const clipped = (text, most) =>
  text.length > most ? `${text.slice(0, (most - 1) >> 1)}…${text.slice(-(most >> 1))}` : text;

function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  const amount = bytes / 1024 ** power;
  return `${+amount.toFixed(amount < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** Only what is empty shows as 0%, and only what is full as 100%. */
function percent(part, whole) {
  if (part > 0 && part * 100 < whole) return "<1%";
  return `${part < whole ? Math.min(99, Math.round((100 * part) / whole)) : 100}%`;
}

const link = (label, changes) => html("button.link", { type: "button", onclick: () => go(changes) }, label);
const swatch = (colour) => html("span.swatch", { style: `--colour:${colour}` });
const card = (title, ...children) => html("section.card", title && html("h2", title), children);
const meter = (part, whole) => html("span.meter", html("span", { style: `width:${(100 * part) / (whole || 1)}%` }));

/** A heading that starts with `>` is that of a column of numbers. A row is a list of cells, or an element. */
function table(headings, rows) {
  const cell = (tag, content, n) => html(headings[n].startsWith(">") ? `${tag}.number` : tag, content);
  const row = (cells) =>
    Array.isArray(cells)
      ? html(
          "tr",
          cells.map((each, n) => cell("td", each, n)),
        )
      : cells;
  const head = html(
    "tr",
    headings.map((heading, n) => cell("th", heading.replace(/^>/, ""), n)),
  );
  return html("table", html("thead", head), html("tbody", rows.map(row)));
}

/** Shows `render(some items)` a page at a time. */
function paged(items, render) {
  const pages = Math.ceil(items.length / ROWS_PER_PAGE);
  if (pages <= 1) return render(items);
  const body = html("div");
  const number = html("input", { type: "number", min: 1, max: pages, value: 1, "aria-label": "Page" });
  const turn = (page) => {
    number.value = page = Math.min(pages, Math.max(1, Math.round(page) || 1));
    show(body, render(items.slice((page - 1) * ROWS_PER_PAGE, page * ROWS_PER_PAGE)));
    if (body.getBoundingClientRect().top < 0) body.parentNode.scrollIntoView();
  };
  const button = (label, page) => html("button", { type: "button", onclick: () => turn(page()) }, label);
  number.addEventListener("change", () => turn(+number.value));
  turn(1);
  const before = [button("First", () => 1), button("Previous", () => number.value - 1)];
  const after = [button("Next", () => +number.value + 1), button("Last", () => pages)];
  return html("div", html("div.pager", before, number, `of ${grouped(pages)}`, after), body);
}

function chooser(label, names, chosen, choose) {
  const options = names.map((name, n) => html("option", { value: n, selected: n === chosen ? "" : null }, name));
  return html("select", { "aria-label": label, onchange: (event) => choose(+event.target.value) }, options);
}

function quotation(place) {
  if (place === null) return null;
  const [label, text, origin] = DATA.places[place];
  return html(
    "div.source",
    html("span.line", label),
    html("code", { title: text }, text),
    origin && html("span.line", `from ${origin}`),
  );
}

function lineNumber(place) {
  if (place === null) return null;
  const [label, text, origin] = DATA.places[place];
  return html("span.line", { title: text + (origin && `\nfrom ${origin}`) }, label.replace("line ", ""));
}

function remark([severity, message, place, notes]) {
  const said = (text, at) => [html("p", text), quotation(at)];
  return html(
    `div.remark.${severity}`,
    said([html("strong", severity), " ", message], place),
    notes.map((note) => html("div.note", said(...note))),
  );
}
