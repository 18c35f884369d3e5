// Pictures of the graph itself, as plots for `figure`.
"use strict";

const UNSURE_BELOW = 80; // percent
const MOST_OUTLINES = 256; // more would be smaller than a cell of the matrix

function segments(pairs, places, line) {
  const along = (side) => pairs.flatMap(([i, j]) => [places[i][side], places[j][side], null]);
  return { x: along(0), y: along(1), mode: "lines", line, hoverinfo: "skip", showlegend: false };
}

function networkPlot({ network, nodes }, view, names) {
  const { places, source, target } = network;
  const hasEdges = nodes.degree.some(Boolean);
  const shown = range(places.length).filter((node) => nodes.degree[node] > 0 || !hasEdges);
  const [unit, busiest] = [Math.max(4.5, Math.min(17, 45 / shown.length ** 0.3)), largest(nodes.degree) || 1];
  const line = {
    color: `rgba(90,104,120,${Math.max(0.07, Math.min(0.45, 7 / Math.sqrt(source.length)))})`,
    width: source.length > 3000 ? 0.5 : 1,
  };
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
      const members = shown.filter(
        (node) => view.group[node] === group && view.percent[node] < UNSURE_BELOW === unsure,
      );
      return markers(group, members, unsure);
    }),
  );
  const labels = (shown.length <= 40 ? shown : []).map((node) => ({
    x: places[node][0],
    y: places[node][1],
    text: shortened(nodes.id[node]),
    showarrow: false,
    yshift: unit + 5,
    font: { size: 11 },
  }));
  const left = places.length - shown.length;
  return {
    title: "The network",
    size: "large",
    caption: `Hollow nodes are under ${UNSURE_BELOW}% sure. Size shows degree. The layout draws each group together, so it is no evidence for the groups.${left ? ` Not drawn: ${counted(left, "node")} without edges.` : ""}`,
    traces: [
      segments(
        source.map((node, edge) => [node, target[edge]]),
        places,
        line,
      ),
      ...groups,
    ],
    layout: { xaxis: HIDDEN_AXIS, yaxis: HIDDEN_AXIS, showlegend: view.groups <= 16, annotations: labels },
  };
}

function groupLinksPlot(view, names) {
  const { places, links, sizes, groups } = view;
  const strength = ([a, b]) => links[a][b] + links[b][a];
  const all = range(groups)
    .flatMap((a) => range(a).map((b) => [a, b]))
    .filter(strength);
  const pairs = all.sort((p, q) => strength(q) - strength(p)).slice(0, 4 * groups);
  const band = (pair) => Math.ceil(6 * Math.sqrt(strength(pair) / strength(pairs[0])));
  const lines = range(6).map((k) =>
    segments(
      pairs.filter((pair) => band(pair) === k + 1),
      places,
      { color: "rgba(90,104,120,0.3)", width: 0.5 + 1.2 * k },
    ),
  );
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
    marker: {
      size,
      color: range(groups).map((group) => tinted(colourOf(group))),
      opacity: 1,
      line: { color: range(groups).map(colourOf), width: 2 },
    },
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
  const outline = (group, k) => ({
    type: "rect",
    x0: cuts[k],
    x1: cuts[k + 1],
    y0: cuts[k],
    y1: cuts[k + 1],
    line: { color: colourOf(group), width: view.groups > 20 ? 1 : 1.5 },
  });
  const filled = density
    .flat()
    .filter(Boolean)
    .sort((a, b) => a - b);
  const step = total / side;
  const cells = {
    type: "heatmap",
    z: density.map((row) => row.map(Math.sqrt)),
    x0: step / 2,
    dx: step,
    y0: step / 2,
    dy: step,
    hoverinfo: "skip",
  };
  const shade = {
    colorscale: [
      [0, "white"],
      [1, INK],
    ],
    zmin: 0,
    zmax: Math.sqrt(filled[Math.floor(0.98 * filled.length)] ?? 1),
    showscale: false,
  };
  const frame = { mirror: true, constrain: "domain" };
  return {
    title: "Adjacency matrix",
    caption: `Nodes are sorted by group, then by degree.${side < total ? ` A cell pools about ${count(Math.round(step))} nodes a side; darker is denser.` : " A dark cell is an edge."}`,
    traces: [{ ...cells, ...shade }],
    layout: {
      xaxis: axis("Node", { ...frame, range: [0, total] }),
      yaxis: axis("Node", { ...frame, range: [total, 0], scaleanchor: "x" }),
      shapes: groups.length > MOST_OUTLINES ? [] : groups.map(outline),
    },
  };
}
