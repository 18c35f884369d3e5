// Elements and numbers. Text only ever enters the page as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const button = (text, onclick) => element("button", { type: "button", onclick }, text);
const count = (value) => value.toLocaleString("en");
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const decimal = (value, digits = 2) => (value == null ? null : value.toFixed(digits));
const percent = (share) => (share == null ? null : `${(100 * share).toFixed(share > 0.99 && share < 1 ? 1 : 0)}%`);
const range = (length) => Array.from({ length }, (_, index) => index);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);

function table(headings, rows) {
  const head = element(
    "tr",
    {},
    headings.map((text) => element("th", { scope: "col" }, text)),
  );
  const body = rows.map((row) =>
    element(
      "tr",
      {},
      row.map((cell) => element("td", {}, cell)),
    ),
  );
  const grid = element("table", {}, element("thead", {}, head), element("tbody", {}, body));
  return element("div", { class: "scroll", tabindex: 0 }, grid);
}

function facts(pairs) {
  const fact = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  return element("dl", { class: "facts" }, pairs.filter(([, value]) => value != null).map(fact));
}

function save(blob, name) {
  const address = URL.createObjectURL(blob);
  element("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60000);
}

function bullets(lines) {
  return element(
    "ul",
    {},
    lines.filter(Boolean).map((line) => element("li", {}, line)),
  );
}

function formatLine(reading) {
  const columns = Object.entries(reading.columns).map(([part, name]) => `${part} from “${name}”`);
  return `Format: ${[reading.format, ...columns].join(", ")}.`;
}

const describeTable = (reading) => bullets([reading.direction, formatLine(reading), ...reading.notes]);

function describeGraph(graph) {
  const { reading, cleanup } = graph;
  return bullets([
    `${counted(graph.node_count, "node")} and ${counted(graph.edge_count, "edge")}. ${reading.direction}`,
    formatLine(reading),
    graph.sides && `Two sides, of ${count(graph.sides[0])} and ${counted(graph.sides[1], "node")}.`,
    graph.edge_labels.length > 0 && `Edge labels: ${graph.edge_labels.join(", ")}.`,
    graph.node_attributes.length > 0 && `Node attributes: ${graph.node_attributes.slice(0, 30).join(", ")}.`,
    cleanup.self_loops > 0 && `Set aside ${counted(cleanup.self_loops, "loop")}, which no model uses.`,
    cleanup.repeated_edges > 0 && `Joined ${counted(cleanup.repeated_edges, "repeated row")}.`,
    ...reading.notes,
  ]);
}
