// The detectability explorer: a symmetric model's phase, and its overlap along ε.
"use strict";

const explorer = byId("explorer-form");
let curve = { key: "", points: new Map() };
let turn = 0;

function curvePlot(epsilon, { critical_epsilon: critical }) {
  const points = [...curve.points].sort(([a], [b]) => a - b);
  const line = (field, name, dash) => ({
    x: points.map(([x]) => x),
    y: points.map(([, { result }]) => result[field]),
    name,
    mode: "lines",
    line: { color: COLOURS[0], dash },
  });
  const here = {
    x: [epsilon],
    y: [curve.points.get(epsilon).result.predicted_overlap],
    name: "Your model",
    mode: "markers",
    cliponaxis: false,
    marker: { size: 13, color: COLOURS[5] },
  };
  return {
    title: "Overlap against ε",
    size: "wide",
    caption: "An overlap of 1 is no errors, and 0 is guessing. The dashed line is the threshold.",
    traces: [line("predicted_overlap", "Belief propagation", "solid"), line("best_overlap", "Any method", "dot"), here],
    layout: {
      xaxis: axis("ε = c<sub>out</sub> / c<sub>in</sub>", { range: [0, Math.max(1, epsilon)] }),
      yaxis: axis("Overlap", { range: [-0.03, 1.03] }),
      showlegend: true,
      shapes: critical ? [upright(critical)] : [],
    },
  };
}

async function explore() {
  const mine = ++turn;
  const [groups, mean_degree, epsilon] = ["groups", "mean_degree", "epsilon"].map(
    (name) => explorer[name].valueAsNumber,
  );
  if (curve.key !== `${groups} ${mean_degree}`) curve = { key: `${groups} ${mean_degree}`, points: new Map() };
  const { points } = curve;
  const at = async (value) => {
    if (!points.has(value))
      points.set(value, await reportOf("detectability", { model: { groups, mean_degree, epsilon: value } }));
    return points.get(value);
  };
  const { result, digest } = await at(epsilon);
  if (mine !== turn) return;
  fill(byId("explorer-verdict"), verdict(digest, "h3"));
  const shares = result.critical_epsilon
    ? [0, 0.5, 0.75, 0.9, 1.01, 0.25, 0.96, 1.1].map((share) => share * result.critical_epsilon)
    : [0];
  for (const value of [1, ...shares]) {
    await at(value);
    if (mine !== turn) return;
    replacePlots(byId("explorer-plot"), figure(curvePlot(epsilon, result)));
  }
}

explorer.oninput = () => {
  for (const output of explorer.querySelectorAll("output")) output.value = byId(output.htmlFor.value).value;
};
explorer.onchange = () => {
  clearErrors();
  explore().catch((error) => showError(error, "explorer"));
};
byId("explorer").ontoggle = ({ target }) => target.open && explorer.onchange();
explorer.oninput();
