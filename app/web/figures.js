// Each function turns a part of a result into a plot for `figure`.
"use strict";

function gridPlot(values, rows, columns, format) {
  const small = rows.names.length <= 12 && columns.names.length <= 12;
  const floor = -largest([0, ...values.map((row) => largest(row.map((value) => -value)))]);
  const shade = (value) => ((value ?? floor) - floor) ** (small ? 0.5 : 0.25);
  const hovertext = values.map((row, a) =>
    row.map((value, b) => `${plain(rows.names[a])}, ${plain(columns.names[b])}: ${format(value)}`),
  );
  const text = values.map((row) => row.map((value) => (value ? format(value) : "")));
  const cells = {
    type: "heatmap",
    z: values.map((row) => row.map(shade)),
    zmin: 0,
    zmax: shade(largest(values.flat())) || 1,
    colorscale: BLUES,
    showscale: false,
  };
  const labels = {
    text,
    texttemplate: small ? "%{text}" : "",
    textfont: { size: columns.names.length > 7 ? 10 : 14 },
    hovertext,
    hoverinfo: "text",
    xgap: +small,
    ygap: +small,
  };
  return {
    traces: [{ ...cells, ...labels }],
    layout: {
      xaxis: namedAxis(columns.title, columns.names, { mirror: true }),
      yaxis: namedAxis(rows.title, rows.names, { autorange: "reversed", mirror: true }),
    },
  };
}

const byLabel = (matrices) => (Array.isArray(matrices) ? [["", matrices]] : Object.entries(matrices));

// The affinity of each edge label, with its classes of weight added up.
function withoutWeights({ affinity, weight_classes: classes }) {
  return [...new Set(classes.map(({ label }) => label))].map((label) => {
    const own = classes.filter((one) => one.label === label).map(({ name }) => affinity[name]);
    return [label, own[0].map((row, a) => row.map((_, b) => sum(own.map((matrix) => matrix[a][b]))))];
  });
}

function weightPlots({ typical_weights: typical, weights_mattered: mattered, model, groups }) {
  if (!mattered || !model.affinity) return [];
  const side = { title: "Group", names: range(groups).map(String) };
  const format = (weight) => (weight == null ? "no edge" : String(Number(weight.toPrecision(2))));
  return byLabel(typical)
    .slice(0, 8)
    .map(([label, matrix]) => ({
      title: label ? `Typical weight: ${label}` : "Typical weight",
      caption: `The median weight of the edges ${model.directed ? "from the row's group to the column's" : "between two groups"}.`,
      ...gridPlot(matrix, side, side, format),
    }));
}

// The model's affinity for each edge label, with its groups joined as `coarse` says.
function affinityPlots(model, coarse = range(model.group_sizes.length)) {
  const [groups, sizes] = [largest(coarse) + 1, model.group_sizes];
  const joined = range(groups).map((group) => sum(sizes.filter((_, a) => coarse[a] === group)) || 1);
  const side = { title: "Group", names: range(groups).map(String) };
  const labelled = model.weight_classes ? withoutWeights(model) : byLabel(model.affinity);
  return labelled.slice(0, 8).map(([label, fine]) => {
    const matrix = range(groups).map(() => Array(groups).fill(0));
    fine.forEach((row, a) =>
      row.forEach(
        (value, b) =>
          (matrix[coarse[a]][coarse[b]] += (value * sizes[a] * sizes[b]) / (joined[coarse[a]] * joined[coarse[b]])),
      ),
    );
    return {
      title: label ? `Affinity: ${label}` : "Affinity",
      caption: `The number of nodes times the chance of an edge ${model.directed ? "from the row's group to the column's" : "between two groups' nodes"}.${labelled.length > 8 ? ` 8 of ${labelled.length} labels are shown.` : ""}`,
      ...gridPlot(matrix, side, side, (value) => value.toFixed(value < 9.95 ? 1 : 0)),
    };
  });
}

function confusionPlot({ classes, counts }, view, names, classified) {
  const joined = counts.map((row) =>
    range(view.groups).map((group) => sum(row.filter((_, fine) => view.coarse[fine] === group))),
  );
  const favourite = (row) => joined[row].indexOf(largest(joined[row]));
  const rows = classified ? range(classes.length) : range(classes.length).sort((a, b) => favourite(a) - favourite(b));
  const columns = classified
    ? { title: "Predicted label", names }
    : { title: "Group", names: range(view.groups).map(String) };
  return {
    title: "Against the truth",
    caption: `Nodes of each true class, by where they were placed.${classified ? " Known nodes are left out." : ""}`,
    ...gridPlot(
      rows.map((row) => joined[row]),
      { title: "True class", names: rows.map((row) => classes[row]) },
      columns,
      count,
    ),
  };
}

function certaintyPlot(view, nodeCount, degrees) {
  const shares = range(20).map(() => 0);
  const placed = view.percent.filter((_, node) => !degrees || degrees[node] > 0);
  for (const value of placed) shares[Math.min(19, Math.floor(value / 5))] += 1 / placed.length;
  const colour = range(20).map((bin) => (5 * bin < UNSURE_BELOW ? "#a9cde6" : COLOURS[0]));
  return {
    title: "Certainty",
    caption: `The probability of each node's likeliest answer${view.percent.length < nodeCount ? `, in an even sample of ${count(view.percent.length)}` : ""}.${placed.length < view.percent.length ? " Nodes without edges are left out." : ""}`,
    traces: [
      {
        type: "bar",
        x: range(20).map((bin) => 0.05 * bin + 0.025),
        y: shares,
        marker: { color: colour },
        hovertemplate: "%{y:.1%}<extra></extra>",
      },
    ],
    layout: {
      xaxis: axis("Probability", { range: [0, 1.01], tickformat: ".0%" }),
      yaxis: axis("Share of nodes", { tickformat: ".0%" }),
      bargap: 0.08,
    },
  };
}

function candidatesPlot({ candidates, groups }) {
  if (new Set(candidates.map((candidate) => candidate.groups)).size < 2) return null;
  const several = candidates.filter((candidate) => candidate.groups > 1);
  const one = candidates.find((candidate) => candidate.groups === 1);
  // Far to the left and below, one group would flatten the choice between the others.
  const apart = one && groups > 5 && several.length > 1;
  const spread = several.at(-1).groups - several[0].groups + 1;
  const traces = [true, false].map((corrected, k) => {
    const tried = (apart ? several : candidates).filter((candidate) => candidate.degree_corrected === corrected);
    const marker = { color: colourOf(k), symbol: shapeOf(k), size: 9 };
    return {
      x: tried.map((c) => c.groups),
      y: tried.map((c) => c.score),
      mode: "lines+markers",
      name: corrected ? "Degree-corrected" : "Plain",
      marker,
      line: { width: 1 },
    };
  });
  return {
    title: "How many groups?",
    caption: `The evidence for each number tried${apart ? `; one group scores ${count(Math.round(one.score))}` : ""}. The dashed line is the recommended level. The most evidence marks the finest one, which on a real graph has more groups than are natural.`,
    traces,
    layout: {
      xaxis: axis("Groups", spread > 20 ? { type: "log" } : { dtick: Math.ceil(spread / 10) }),
      yaxis: axis("Evidence (nats)"),
      showlegend: true,
      shapes: [upright(groups)],
    },
  };
}

function thresholdPlot({ kesten_stigum: signal, phase }) {
  const shown = Math.max(signal, 0.1);
  const top = Math.max(10, 3 * shown);
  const zone = (x0, x1, fillcolor) => ({
    type: "rect",
    x0,
    x1,
    y0: 0,
    y1: 1,
    yref: "paper",
    fillcolor,
    line: { width: 0 },
    layer: "below",
  });
  const note = (text, xanchor, xshift) => ({
    x: 0,
    y: 1,
    yref: "paper",
    yanchor: "top",
    text,
    xanchor,
    xshift,
    showarrow: false,
  });
  const ticks = [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 10000];
  const surprise = signal > 1 !== (phase === "easy");
  const why =
    signal > 1
      ? " Here the fit is no better than one to a random graph, so the figure overstates it."
      : " Here the groups show in other ways, such as their degrees.";
  return {
    title: "Against the threshold",
    size: "strip",
    caption: `Above cλ² = 1, a hint of the groups grows as it spreads through the graph. Below it, the hint fades.${surprise ? why : ""}`,
    traces: [
      {
        x: [shown],
        y: [0],
        mode: "markers+text",
        text: [decimal(signal)],
        textposition: "top center",
        marker: { size: 14, color: INK },
        hoverinfo: "skip",
      },
    ],
    layout: {
      xaxis: axis("Signal-to-noise ratio cλ²", {
        type: "log",
        range: [Math.log10(0.08), Math.log10(top)],
        tickvals: ticks,
        ticktext: ticks.map(String),
      }),
      yaxis: { ...HIDDEN_AXIS, range: [-1, 2] },
      shapes: [zone(0.01, 1, "#fbe9d9"), zone(1, 2 * top, "#e0eef8"), upright(1)],
      annotations: [note("fades", "right", -8), note("grows", "left", 8)],
    },
  };
}

function validationPlot({ validation }) {
  if (!validation.length) return null;
  const sorted = [...validation].sort((a, b) => a.accuracy - b.accuracy);
  const text = sorted.map(
    (row) => `${percent(row.accuracy)}${row.weight > 0.005 ? `, weight ${decimal(row.weight)}` : ""}`,
  );
  const color = sorted.map((row) => (row.weight > 0.005 ? COLOURS[0] : "#c3cad2"));
  return {
    title: "The methods compared",
    caption: "Accuracy on known nodes that were hidden from each method. The answer blends those that have a weight.",
    traces: [
      {
        type: "bar",
        orientation: "h",
        x: sorted.map((row) => row.accuracy),
        y: sorted.map((row) => row.method.replace("_", " ")),
        text,
        marker: { color },
        hoverinfo: "skip",
      },
    ],
    layout: { xaxis: axis("Accuracy", { range: [0, 1], tickformat: ".0%" }), yaxis: axis("") },
  };
}

function phasePlots({ points, boundaries = [] }, request) {
  const distinct = (name) => [...new Set(points.map((point) => point[name]))];
  const contrast = request.c_in ? "c_in" : "epsilon";
  const [along, across] =
    distinct(contrast).length >= distinct("mean_degree").length ? [contrast, "mean_degree"] : ["mean_degree", contrast];
  const symbols = { epsilon: "ε", c_in: "c<sub>in</sub>", mean_degree: "c" };
  const titles = { ...symbols, epsilon: "ε = c<sub>out</sub> / c<sub>in</sub>", mean_degree: "Mean degree" };
  const curves = distinct(across).map((value) =>
    points.filter((point) => point[across] === value).sort((a, b) => a[along] - b[along]),
  );
  const trace = (curve, k, name, look) => ({
    x: curve.map((point) => point[along]),
    y: curve.map((point) => point[name]),
    name: `${symbols[across]} = ${curve[0][across]}`,
    marker: { color: colourOf(k), symbol: shapeOf(k), size: 8 },
    line: { color: colourOf(k), width: 1.5 },
    mode: "lines+markers",
    ...look,
  });
  // A curve that crosses ε = 1 has a threshold on each side. Its points' values differ in their last digits.
  const thresholds = points.filter((point) => point.critical_epsilon).map((point) => +point.critical_epsilon.toPrecision(6));
  const critical = along === "epsilon" && !boundaries.length ? [...new Set(thresholds)] : [];
  const layout = (title) => ({
    xaxis: axis(titles[along]),
    yaxis: axis(title),
    showlegend: true,
    shapes: [
      ...critical.map((x) => upright(x)),
      ...boundaries.map((one) => upright(one[along], one.phase === "easy" ? "dash" : "dot")),
    ],
    annotations: boundaries.map((one) => ({
      ...{ x: one[along], y: 0.5, yref: "paper", xanchor: "right" },
      ...{ text: `${one.phase} begins`, textangle: -90, showarrow: false },
    })),
  });
  const overlaps = curves.flatMap((curve, k) => [
    trace(curve, k, "predicted_overlap", { mode: "lines", showlegend: false }),
    trace(curve, k, "informed_overlap", {
      mode: "markers",
      showlegend: false,
      marker: { color: colourOf(k), symbol: `${shapeOf(k)}-open`, size: 13 },
    }),
    trace(curve, k, "predicted_informed_overlap" in curve[0] ? "predicted_informed_overlap" : "best_overlap", {
      mode: "lines",
      showlegend: false,
      line: { color: colourOf(k), width: 1, dash: "dot" },
    }),
    trace(curve, k, "overlap", {
      mode: "markers",
      error_y: { array: curve.map((point) => point.overlap_std), color: colourOf(k), thickness: 1 },
    }),
  ]);
  const simple = (title, name, caption) => ({
    title,
    caption,
    traces: curves.map((curve, k) => trace(curve, k, name)),
    layout: layout(title),
  });
  return [
    {
      title: "Overlap",
      size: "large",
      traces: overlaps,
      layout: layout("Overlap"),
      caption:
        "Filled points are measured from a blind start, with their standard deviation, and open ones from the planted groups. Solid and dotted lines predict them. Upright lines mark where a phase begins.",
    },
    simple("Sweeps", "sweeps", "Belief propagation slows down near the threshold."),
    simple("Free energy", "free_energy", "For each node, at the fixed point reached."),
  ];
}
