// A job's report: the verdict first, then the plots that the job has.
"use strict";

const PHASE_HEADLINES = {
  easy: "The groups can be found",
  hard: "The groups are there, but hard to find",
  undetectable: "The groups cannot be found",
};

function recoveryFacts(recovery) {
  return [
    ["Divergence nD", decimal(recovery?.divergence)],
    ["Exact recovery", recovery && (recovery.exact_recovery ? "expected" : "not expected")],
  ];
}

const NO_ANSWER_HEADLINES = {
  no_natural_groups: "There is structure, but no natural groups",
  too_faint: "There is structure, but too faint to place the nodes",
  out_of_reach: PHASE_HEADLINES.hard,
  impossible: PHASE_HEADLINES.undetectable,
  untested: "Nothing was tested",
};

// Results of release 0.1 have only a phase.
const conclusionOf = ({ conclusion, phase }) => conclusion ?? (phase === "easy" ? "groups" : "none_found");

function groupingHeadline({ groups, groups_by_side, detectability }) {
  const conclusion = conclusionOf(detectability);
  if (conclusion === "groups") return `${counted(groups, "group")} found`;
  if (conclusion !== "none_found") return NO_ANSWER_HEADLINES[conclusion];
  return groups === (groups_by_side ? 2 : 1) ? "No groups found" : `These ${groups} groups are no better than chance`;
}

function groupingSummary({ result }) {
  const { detectability } = result;
  const several = result.groups > (result.groups_by_side ? 2 : 1);
  const used = Object.entries(result.edges).filter(([part, use]) => use !== "none" && !["universal_hubs", "sides"].includes(part));
  return {
    headline: groupingHeadline(result),
    explanation: detectability.explanation,
    doubtful: conclusionOf(detectability) !== "groups",
    facts: [
      ["Stability", several ? percent(result.stability) : null],
      ["Estimated overlap", decimal(result.estimated_overlap)],
      ["Overlap with truth", decimal(result.overlap)],
      ["Accuracy", percent(result.accuracy)],
      ["NMI", decimal(result.nmi)],
      ["Adjusted Rand index", decimal(result.ari)],
      ["Levels", result.levels?.length > 1 ? result.levels.map((level) => count(level.groups)).join(" · ") : null],
      ["Groups on each side", result.groups_by_side?.map(count).join(" + ")],
      ["Model", result.model.degree_corrected ? "degree-corrected" : "plain"],
      ["Converged", result.converged ? "yes" : "no"],
      ...used.map(([part, use]) => [`Edge ${part}`, use]),
      ...recoveryFacts(result.recovery),
    ],
  };
}

function classifySummary({ result }) {
  const estimate = result.estimated_accuracy;
  const interval = result.estimated_accuracy_interval?.map((end) => percent(end)).join(" to "); // earlier jobs have none
  return {
    headline: `${counted(result.node_count - result.known_nodes, "node")} labelled from ${count(result.known_nodes)} known`,
    explanation:
      estimate == null
        ? "There is no estimate of the accuracy: that takes more than two known nodes a class, and the auto or diffusion method or else estimate=true."
        : `About ${percent(estimate)} of the new labels should be right${interval ? `, and very likely ${interval}` : ", if the other nodes are like the known ones"}.`,
    facts: [
      ["Classes", count(result.classes.length)],
      ["Method", result.method.replace("_", " ")],
      ["Estimated accuracy", percent(estimate)],
      ["Its 95% interval", interval],
      ["Accuracy", percent(result.accuracy)],
    ],
  };
}

function detectabilitySummary({ result }) {
  return {
    headline:
      result.conclusion === "none_found"
        ? "No groups found"
        : (NO_ANSWER_HEADLINES[result.conclusion] ?? PHASE_HEADLINES[result.phase]),
    explanation: result.explanation,
    doubtful: conclusionOf(result) !== "groups",
    facts: [
      ["Phase", result.phase],
      ["Expected overlap", decimal(result.predicted_overlap)],
      ["Best possible overlap", decimal(result.best_overlap)],
      ["Critical ε", decimal(result.critical_epsilon, 3)],
      ...recoveryFacts(result.recovery),
    ],
    plots: [thresholdPlot(result), ...affinityPlots(result.model)],
  };
}

function generateSummary({ result }) {
  return {
    headline: `A graph of ${counted(result.node_count, "node")} and ${counted(result.edge_count, "edge")}`,
    explanation: `It is stored as ${result.graph}. Send truth=group with a job to score against its planted groups.`,
    facts: [],
  };
}

function phaseSummary({ result: { points, converged }, job }) {
  const easy = points.filter((point) => point.phase === "easy").length;
  const row = (p) => [
    `${p.mean_degree}`,
    `${p.epsilon}`,
    p.phase,
    `${decimal(p.overlap, 3)} ± ${decimal(p.overlap_std, 3)}`,
    decimal(p.predicted_overlap, 3),
    decimal(p.sweeps, 0),
  ];
  return {
    headline: `The groups can be found at ${easy} of ${counted(points.length, "point")}`,
    explanation: `Belief propagation ran with the true model on ${counted(job.request.trials, "graph")} at each point.${converged ? "" : " The time limit left some points out."}`,
    facts: [
      ["Groups", count(job.request.groups)],
      ["Nodes", count(job.request.node_count)],
    ],
    plots: points.length ? phasePlots(points) : [],
    extra: element(
      "section",
      { class: "card" },
      table(["Mean degree", "ε", "Phase", "Overlap", "Predicted", "Sweeps"], points.map(row)),
    ),
  };
}

const SUMMARIES = {
  infer: groupingSummary,
  cluster: groupingSummary,
  classify: classifySummary,
  detectability: detectabilitySummary,
  generate: generateSummary,
  "phase-diagram": phaseSummary,
};

function viewContent(data, view, download) {
  const { result } = data;
  const names = result.classes ?? range(view.groups).map((group) => `Group ${group}`);
  const several = view.groups > 1;
  const plots = [
    data.network ? networkPlot(data, view, names) : several && view.places && groupLinksPlot(view, names),
    data.matrix && view.coarse && matrixPlot(data.matrix, view),
    ...(several && view.groups === result.groups ? weightPlots(result) : []),
    ...(result.model?.affinity && several && view.coarse ? affinityPlots(result.model, view.coarse) : []),
    several && certaintyPlot(view, result.node_count, !result.classes && data.nodes.degree),
    result.classes ? validationPlot(result) : candidatesPlot(result),
    result.confusion && view.coarse && confusionPlot(result.confusion, view, names, Boolean(result.classes)),
  ].filter(Boolean);
  const hasGap = plots.filter((plot) => !plot.size).length % 2 === 1;
  if (result.detectability && several)
    plots.push({ ...thresholdPlot(result.detectability), size: hasGap ? null : "strip" });
  return [element("div", { class: "plots" }, plots.map(figure)), nodeTable(data, view, names, download)];
}

function viewsSection(data, download) {
  const { views } = data;
  const [content, shown] = [element("div"), element("output", { for: "view" })];
  const slider = element("input", {
    id: "view",
    type: "range",
    min: 0,
    max: views.length - 1,
    value: views.findIndex((view) => view.groups === (data.result.groups ?? view.groups)),
  });
  const label = () => {
    const { groups } = views[slider.value];
    const isLevel = data.result.levels?.some((level) => level.groups === groups);
    const mark = groups === data.result.groups ? ", recommended" : isLevel ? ", a natural level" : "";
    const text = counted(groups, "group") + mark;
    slider.setAttribute("aria-valuetext", text);
    fill(shown, text);
  };
  slider.oninput = label;
  slider.onchange = () => replacePlots(content, viewContent(data, views[slider.value], download));
  label();
  slider.onchange();
  return [
    views.length > 1 &&
      element("div", { class: "card row views" }, element("label", { for: "view" }, "Coarser and finer views"), slider, shown),
    content,
  ];
}

function verdict(summary, heading, about, notes = []) {
  return element(
    "section",
    { class: summary.doubtful ? "verdict doubtful" : "verdict" },
    element(heading, { tabindex: -1 }, summary.headline),
    element("p", { class: "explanation" }, summary.explanation),
    notes.map((note) => element("p", { class: "note" }, note)),
    facts(summary.facts),
    about && element("p", { class: "hint" }, about),
  );
}

// A job keeps its own account of the graph, which outlives the graph.
function readingSection({ job, graph }) {
  const files = Object.entries({ ...(graph && { graph: graph.reading }), ...job.reading });
  const describe = ([field, reading]) => [
    element("div", {}, element("strong", {}, field), " ", field === "graph" ? graph?.name : job.request[field]?.file),
    field === "graph" && graph ? describeGraph(graph) : describeTable(reading),
  ];
  return (
    files.length > 0 &&
    element(
      "details",
      { class: "card reading", open: true },
      element("summary", {}, "How the files were read"),
      files.map(describe),
    )
  );
}

function renderReport(container, data, { heading, download }) {
  const { job, graph, result } = data;
  const summary = SUMMARIES[job.kind](data);
  const source =
    graph && `${graph.name ?? "A graph"}: ${counted(graph.node_count, "node")}, ${counted(graph.edge_count, "edge")}`;
  const about = [
    source,
    data.views && !graph && "Its graph was deleted, so it is not drawn",
    `Cavity ${job.kind}`,
    job.created_at.slice(0, 10),
  ];
  replacePlots(
    container,
    verdict(summary, heading, about.filter(Boolean).join(" · "), result.notes),
    data.views ? viewsSection(data, download) : element("div", { class: "plots" }, (summary.plots ?? []).map(figure)),
    summary.extra,
    readingSection(data),
    element(
      "details",
      { class: "card" },
      element("summary", {}, "The request"),
      element("pre", { tabindex: 0 }, JSON.stringify(job.request)),
    ),
  );
}
