// The searchable table of nodes, and its downloads.
"use strict";

const ROWS_A_PAGE = 12;

// As in the server's CSV, text that a spreadsheet would run gets an apostrophe.
function csvCell(value) {
  const text = /^(?!-\d+(\.\d+)?$)[=+\-@\t\r]/.test(value) ? `'${value}` : String(value);
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function nodeDownloads({ job, result, nodes, graph }, view, download) {
  const query = result.groups && result.groups !== view.groups ? `?groups=${view.groups}` : "";
  const saveTable = () => {
    const rows = nodes.id.map((id, node) => [
      id,
      result.classes?.[view.group[node]] ?? view.group[node],
      view.percent[node] / 100,
      ...(nodes.side ? [nodes.side[node] ?? ""] : []),
    ]);
    const header = ["node", result.classes ? "label" : "group", "probability", ...(nodes.side ? ["side"] : [])];
    const lines = [header, ...rows].map((row) => `${row.map(csvCell).join(",")}\n`);
    save(new Blob(lines, { type: "text/csv" }), nodes.id.length < result.node_count ? "nodes-sample.csv" : "nodes.csv");
  };
  const files = [
    ["nodes_csv", "All nodes as CSV"],
    ["nodes_parquet", "Parquet"],
    ...(graph ? [["graph_graphml", "GraphML"]] : []),
  ];
  return [
    button("Save this table", saveTable),
    download && files.map(([link, text]) => button(text, () => download(job.links[link] + query))),
  ];
}

function nodeTable(data, view, names, download) {
  const { nodes, result } = data;
  const leastSureFirst = range(nodes.id.length).sort((a, b) => view.percent[a] - view.percent[b]);
  const [rows, status] = [element("div"), element("span", { role: "status" })];
  const search = element("input", {
    type: "search",
    placeholder: "Search nodes",
    "aria-label": "Search nodes",
    oninput: () => show(0),
  });
  const [back, forth] = [
    button("Previous", () => show(first - ROWS_A_PAGE)),
    button("Next", () => show(first + ROWS_A_PAGE)),
  ];
  let first = 0;

  function row(node) {
    const swatch = element("span", { class: "swatch", style: `background:${colourOf(view.group[node])}` });
    return [
      nodes.id[node],
      [swatch, names[view.group[node]]],
      `${view.percent[node]}%`,
      nodes.degree ? count(nodes.degree[node]) : "",
    ];
  }

  function show(start) {
    const wanted = search.value.toLowerCase();
    const found = leastSureFirst.filter(
      (node) => nodes.id[node].toLowerCase().includes(wanted) || names[view.group[node]].toLowerCase() === wanted,
    );
    const page = found.slice((first = start), start + ROWS_A_PAGE);
    fill(rows, table(["Node", result.classes ? "Label" : "Group", "Probability", "Degree"], page.map(row)));
    fill(
      status,
      found.length ? `${count(start + 1)}–${count(start + page.length)} of ${count(found.length)}` : "No node matches.",
    );
    [back.disabled, forth.disabled] = [start === 0, start + ROWS_A_PAGE >= found.length];
  }

  show(0);
  const sample =
    nodes.id.length < result.node_count
      ? ` This is an even sample of the ${count(result.node_count)} nodes; the server's downloads hold them all.`
      : "";
  return element(
    "section",
    { class: "card nodes" },
    element("h3", {}, "Nodes"),
    element("p", { class: "hint" }, `The least sure come first.${sample}`),
    element("div", { class: "row" }, search, nodeDownloads(data, view, download)),
    rows,
    element("div", { class: "row" }, back, forth, status),
  );
}
