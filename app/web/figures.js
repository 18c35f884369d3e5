// Each function turns a part of a result into a plot for `figure`.
"use strict";

const UNSURE_BELOW = 80; // percent

function segments(pairs, places, line) {
  const along = (side) => pairs.flatMap(([i, j]) => [places[i][side], places[j][side], null]);
  return { x: along(0), y: along(1), mode: "lines", line, hoverinfo: "skip", showlegend: false };
}

function networkPlot({ network, nodes }, view, names) {
  const { places, source, target } = network;
  const hasEdges = nodes.degree.some(Boolean);
  const shown = range(places.length).filter((node) => nodes.degree[node] > 0 || !hasEdges);
  const [unit, busiest] = [Math.max(4, Math.min(17, 150 / Math.sqrt(shown.length))), largest(nodes.degree) || 1];
  const line = { color: `rgba(90,104,120,${Math.max(0.07, Math.min(0.45, 7 / Math.sqrt(source.length)))})`, width: source.length > 3000 ? 0.5 : 1 };
  const markers = (group, members, unsure) => ({
    x: members.map((node) => places[node][0]),
    y: members.map((node) => places[node][1]),
    text: members.map((node) => `${plain(nodes.id[node])}<br>${plain(names[group])}: ${view.percent[node]}%`),
    hoverinfo: "text",
    mode: "markers",
    name: shortened(names[group]),
    legendgroup: `${group}`,
    showlegend: !unsure,
    marker: {
      symbol: shapeOf(group),
      size: members.map((node) => unit * (0.8 + 1.1 * Math.sqrt(nodes.degree[node] / busiest))),
      color: unsure ? "white" : colourOf(group),
      opacity: 1,
      line: { color: unsure ? colourOf(group) : "white", width: unsure ? Math.min(2, unit / 4) : 0.7 },
    },
  });
  const groups = [false, true].flatMap((unsure) =>
    range(view.groups).map((group) => {
      const members = shown.filter((node) => view.group[node] === group && view.percent[node] < UNSURE_BELOW === unsure);
      return markers(group, members, unsure);
    }),
  );
  const labels = (shown.length <= 40 ? shown : []).map((node) => ({
    x: places[node][0], y: places[node][1], text: shortened(nodes.id[node]), showarrow: false, yshift: unit + 5, font: { size: 11 },
  }));
  const left = places.length - shown.length;
  return {
    title: "The network",
    size: "large",
    caption: `Hollow nodes are under ${UNSURE_BELOW}% sure. Size shows degree. The layout draws each group together, so it is no evidence for the groups.${left ? ` Not drawn: ${counted(left, "node")} without edges.` : ""}`,
    traces: [segments(source.map((node, edge) => [node, target[edge]]), places, line), ...groups],
    layout: { xaxis: HIDDEN_AXIS, yaxis: HIDDEN_AXIS, showlegend: view.groups <= 16, annotations: labels },
  };
}

function groupLinksPlot(view, names) {
  const { places, links, sizes, groups } = view;
  const strength = ([a, b]) => links[a][b] + links[b][a];
  const all = range(groups).flatMap((a) => range(a).map((b) => [a, b])).filter(strength);
  const pairs = all.sort((p, q) => strength(q) - strength(p)).slice(0, 4 * groups);
  const band = (pair) => Math.ceil(6 * Math.sqrt(strength(pair) / strength(pairs[0])));
  const lines = range(6).map((k) => segments(pairs.filter((pair) => band(pair) === k + 1), places, { color: "rgba(90,104,120,0.3)", width: 0.5 + 1.2 * k }));
  const size = sizes.map((members) => 8 + Math.min(90, 330 / Math.sqrt(groups)) * Math.sqrt(members / largest(sizes)));
  const bubbles = {
    x: places.map((place) => place[0]),
    y: places.map((place) => place[1]),
    mode: "markers+text",
    text: range(groups).map((group) => (size[group] > 17 ? shortened(names[group].replace("Group ", "")) : "")),
    textfont: { color: INK, size: 11 },
    hovertext: range(groups).map((group) => `${plain(names[group])}: ${counted(sizes[group], "node")}`),
    hoverinfo: "text",
    cliponaxis: false,
    marker: { size, color: range(groups).map((group) => tinted(colourOf(group))), opacity: 1, line: { color: range(groups).map(colourOf), width: 2 } },
  };
  return {
    title: "The groups and their links",
    size: "large",
    caption: `Area shows a group's nodes, and thickness the edges between two groups.${all.length > pairs.length ? ` The ${pairs.length} strongest links are drawn.` : ""}`,
    traces: [...lines, bubbles],
    layout: { xaxis: HIDDEN_AXIS, yaxis: HIDDEN_AXIS },
  };
}

function matrixPlot({ density, order, ends }, view) {
  const [side, total] = [density.length, ends.at(-1)];
  const cuts = [0, ...ends.filter((_, k) => view.coarse[order[k]] !== view.coarse[order[k + 1]])];
  const groups = order.map((group) => view.coarse[group]).filter((group, k, all) => group !== all[k + 1]);
  const outline = (group, k) => ({ type: "rect", x0: cuts[k], x1: cuts[k + 1], y0: cuts[k], y1: cuts[k + 1], line: { color: colourOf(group), width: view.groups > 20 ? 1 : 1.5 } });
  const filled = density.flat().filter(Boolean).sort((a, b) => a - b);
  const step = total / side;
  const cells = { type: "heatmap", z: density.map((row) => row.map(Math.sqrt)), x0: step / 2, dx: step, y0: step / 2, dy: step, hoverinfo: "skip" };
  const shade = { colorscale: [[0, "white"], [1, INK]], zmin: 0, zmax: Math.sqrt(filled[Math.floor(0.98 * filled.length)] ?? 1), showscale: false };
  const frame = { mirror: true, constrain: "domain" };
  return {
    title: "Adjacency matrix",
    caption: `Nodes are sorted by group, then by degree.${side < total ? ` A cell pools about ${count(Math.round(step))} nodes a side; darker is denser.` : " A dark cell is an edge."}`,
    traces: [{ ...cells, ...shade }],
    layout: { xaxis: axis("Node", { ...frame, range: [0, total] }), yaxis: axis("Node", { ...frame, range: [total, 0], scaleanchor: "x" }), shapes: groups.map(outline) },
  };
}

function gridPlot(values, rows, columns, format) {
  const small = rows.names.length <= 12 && columns.names.length <= 12;
  const hovertext = values.map((row, a) => row.map((value, b) => `${plain(rows.names[a])}, ${plain(columns.names[b])}: ${format(value)}`));
  const text = values.map((row) => row.map((value) => (value ? format(value) : "")));
  const cells = { type: "heatmap", z: values.map((row) => row.map(Math.sqrt)), zmin: 0, zmax: Math.sqrt(largest(values.flat())) || 1, colorscale: BLUES, showscale: false };
  const labels = { text, texttemplate: small ? "%{text}" : "", textfont: { size: columns.names.length > 7 ? 10 : 14 }, hovertext, hoverinfo: "text", xgap: +small, ygap: +small };
  return {
    traces: [{ ...cells, ...labels }],
    layout: { xaxis: namedAxis(columns.title, columns.names, { mirror: true }), yaxis: namedAxis(rows.title, rows.names, { autorange: "reversed", mirror: true }) },
  };
}

// The model's affinity for each edge label, with its groups joined as `coarse` says.
function affinityPlots(model, coarse = range(model.group_sizes.length)) {
  const [groups, sizes] = [largest(coarse) + 1, model.group_sizes];
  const joined = range(groups).map((group) => sum(sizes.filter((_, a) => coarse[a] === group)) || 1);
  const side = { title: "Group", names: range(groups).map(String) };
  const labelled = Array.isArray(model.affinity) ? [["", model.affinity]] : Object.entries(model.affinity);
  return labelled.slice(0, 8).map(([label, fine]) => {
    const matrix = range(groups).map(() => Array(groups).fill(0));
    fine.forEach((row, a) => row.forEach((value, b) => (matrix[coarse[a]][coarse[b]] += (value * sizes[a] * sizes[b]) / (joined[coarse[a]] * joined[coarse[b]]))));
    return {
      title: label ? `Affinity: ${label}` : "Affinity",
      caption: `The number of nodes times the chance of an edge ${model.directed ? "from the row's group to the column's" : "between two groups' nodes"}.${labelled.length > 8 ? ` 8 of ${labelled.length} labels are shown.` : ""}`,
      ...gridPlot(matrix, side, side, (value) => value.toFixed(value < 9.95 ? 1 : 0)),
    };
  });
}

function confusionPlot({ classes, counts }, view, names, classified) {
  const joined = counts.map((row) => range(view.groups).map((group) => sum(row.filter((_, fine) => view.coarse[fine] === group))));
  const favourite = (row) => joined[row].indexOf(largest(joined[row]));
  const rows = classified ? range(classes.length) : range(classes.length).sort((a, b) => favourite(a) - favourite(b));
  const columns = classified ? { title: "Predicted label", names } : { title: "Group", names: range(view.groups).map(String) };
  return {
    title: "Against the truth",
    caption: `Nodes of each true class, by where they were placed.${classified ? " Known nodes are left out." : ""}`,
    ...gridPlot(rows.map((row) => joined[row]), { title: "True class", names: rows.map((row) => classes[row]) }, columns, count),
  };
}

function certaintyPlot(view, nodeCount) {
  const shares = range(20).map(() => 0);
  for (const value of view.percent) shares[Math.min(19, Math.floor(value / 5))] += 1 / view.percent.length;
  const colour = range(20).map((bin) => (5 * bin < UNSURE_BELOW ? "#a9cde6" : COLOURS[0]));
  return {
    title: "Certainty",
    caption: `The probability of each node's likeliest answer${view.percent.length < nodeCount ? `, in an even sample of ${count(view.percent.length)}` : ""}.`,
    traces: [{ type: "bar", x: range(20).map((bin) => 0.05 * bin + 0.025), y: shares, marker: { color: colour }, hovertemplate: "%{y:.1%}<extra></extra>" }],
    layout: { xaxis: axis("Probability", { range: [0, 1.01], tickformat: ".0%" }), yaxis: axis("Share of nodes", { tickformat: ".0%" }), bargap: 0.08 },
  };
}

function candidatesPlot({ candidates, groups }) {
  if (new Set(candidates.map((candidate) => candidate.groups)).size < 2) return null;
  const traces = [true, false].map((corrected, k) => {
    const tried = candidates.filter((candidate) => candidate.degree_corrected === corrected);
    const marker = { color: colourOf(k), symbol: shapeOf(k), size: 9 };
    return { x: tried.map((c) => c.groups), y: tried.map((c) => c.score), mode: "lines+markers", name: corrected ? "Degree-corrected" : "Plain", marker, line: { width: 1 } };
  });
  return {
    title: "How many groups?",
    caption: "The score of each number tried. The dashed line is the choice: a further group must raise the score by a clear margin.",
    traces,
    layout: { xaxis: axis("Groups", { dtick: Math.ceil(largest(candidates.map((c) => c.groups)) / 10) }), yaxis: axis("Score (nats)"), showlegend: true, shapes: [upright(groups)] },
  };
}

function thresholdPlot({ kesten_stigum: signal, phase }) {
  const shown = Math.max(signal, 0.1);
  const top = Math.max(10, 2 * shown);
  const zone = (x0, x1, fillcolor) => ({ type: "rect", x0, x1, y0: 0, y1: 1, yref: "paper", fillcolor, line: { width: 0 }, layer: "below" });
  const note = (text, xanchor, xshift) => ({ x: 0, y: 1, yref: "paper", yanchor: "top", text, xanchor, xshift, showarrow: false });
  const ticks = [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 10000];
  const surprise = signal > 1 !== (phase === "easy");
  const why = signal > 1 ? " Here the fit is no better than one to a random graph, so the figure overstates it." : " Here the groups show in other ways, such as their degrees.";
  return {
    title: "Against the threshold",
    size: "strip",
    caption: `Above cλ² = 1, a hint of the groups grows as it spreads through the graph. Below it, the hint fades.${surprise ? why : ""}`,
    traces: [{ x: [shown], y: [0], mode: "markers+text", text: [` ${decimal(signal)}`], textposition: "middle right", marker: { size: 14, color: INK }, hoverinfo: "skip" }],
    layout: {
      xaxis: axis("Signal-to-noise ratio cλ²", { type: "log", range: [Math.log10(0.08), Math.log10(top)], tickvals: ticks, ticktext: ticks.map(String) }),
      yaxis: { ...HIDDEN_AXIS, range: [-1, 2] },
      shapes: [zone(0.01, 1, "#fbe9d9"), zone(1, 2 * top, "#e0eef8"), upright(1)],
      annotations: [note("fades", "right", -8), note("grows", "left", 8)],
    },
  };
}

function validationPlot({ validation }) {
  if (!validation.length) return null;
  const sorted = [...validation].sort((a, b) => a.accuracy - b.accuracy);
  const text = sorted.map((row) => `${percent(row.accuracy)}${row.weight > 0.005 ? `, weight ${decimal(row.weight)}` : ""}`);
  const color = sorted.map((row) => (row.weight > 0.005 ? COLOURS[0] : "#c3cad2"));
  return {
    title: "The methods compared",
    caption: "Accuracy on known nodes that were hidden from each method. The answer blends those that have a weight.",
    traces: [{ type: "bar", orientation: "h", x: sorted.map((row) => row.accuracy), y: sorted.map((row) => row.method.replace("_", " ")), text, marker: { color }, hoverinfo: "skip" }],
    layout: { xaxis: axis("Accuracy", { range: [0, 1], tickformat: ".0%" }), yaxis: axis("") },
  };
}

function phasePlots(points) {
  const distinct = (name) => [...new Set(points.map((point) => point[name]))];
  const [along, across] = distinct("epsilon").length >= distinct("mean_degree").length ? ["epsilon", "mean_degree"] : ["mean_degree", "epsilon"];
  const curves = distinct(across).map((value) => points.filter((point) => point[across] === value).sort((a, b) => a[along] - b[along]));
  const trace = (curve, k, name, look) => ({
    x: curve.map((point) => point[along]), y: curve.map((point) => point[name]), name: `${across === "epsilon" ? "ε" : "c"} = ${curve[0][across]}`,
    marker: { color: colourOf(k), symbol: shapeOf(k), size: 8 }, line: { color: colourOf(k), width: 1.5 }, mode: "lines+markers", ...look,
  });
  const critical = along === "epsilon" ? curves.map((curve) => curve[0].critical_epsilon).filter(Boolean) : [];
  const layout = (title) => ({ xaxis: axis(along === "epsilon" ? "ε = c<sub>out</sub> / c<sub>in</sub>" : "Mean degree"), yaxis: axis(title), showlegend: true, shapes: critical.map((x) => upright(x)) });
  const overlaps = curves.flatMap((curve, k) => [
    trace(curve, k, "predicted_overlap", { mode: "lines", showlegend: false }),
    trace(curve, k, "best_overlap", { mode: "lines", showlegend: false, line: { color: colourOf(k), width: 1, dash: "dot" } }),
    trace(curve, k, "overlap", { mode: "markers", error_y: { array: curve.map((point) => point.overlap_std), color: colourOf(k), thickness: 1 } }),
  ]);
  const simple = (title, name, caption) => ({ title, caption, traces: curves.map((curve, k) => trace(curve, k, name)), layout: layout(title) });
  return [
    { title: "Overlap", size: "large", traces: overlaps, layout: layout("Overlap"), caption: "Points are measured, with their standard deviation. Lines are predicted; a dotted one is the best that any method could do. An upright dashed line is the threshold." },
    simple("Sweeps", "sweeps", "Belief propagation slows down near the threshold."),
    simple("Free energy", "free_energy", "For each node, at the fixed point reached."),
  ];
}
