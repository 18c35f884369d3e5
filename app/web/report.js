// A job's report: the verdict first, then the plots that the job has.
"use strict";

// A result without views gets the plots that its fields allow.
function resultPlots({ result, job }) {
  if (result.points?.length) return phasePlots(result, job.request);
  return result.eigenvalues ? [thresholdPlot(result), ...affinityPlots(result.model)] : [];
}

const listing = ({ title, headings, rows }) =>
  element("section", { class: "card" }, element("h3", {}, title), table(headings, rows));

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

function verdict(digest, heading, about, notes = []) {
  return element(
    "section",
    { class: digest.doubtful ? "verdict doubtful" : "verdict" },
    element(heading, { tabindex: -1 }, digest.headline),
    element("p", { class: "explanation" }, digest.explanation),
    notes.map((note) => element("p", { class: "note" }, note)),
    facts(digest.facts),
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
  const { job, graph, result, digest } = data;
  const source =
    graph && `${graph.name ?? "A graph"}: ${counted(graph.node_count, "node")}, ${counted(graph.edge_count, "edge")}`;
  const about = [
    source,
    data.views && !graph && "Its graph was deleted or is not shared with you, so it is not drawn",
    `Cavity ${job.kind}`,
    job.created_at.slice(0, 10),
  ];
  replacePlots(
    container,
    verdict(digest, heading, about.filter(Boolean).join(" · "), result.notes),
    data.views ? viewsSection(data, download) : element("div", { class: "plots" }, resultPlots(data).map(figure)),
    digest.listings.map(listing),
    readingSection(data),
    element(
      "details",
      { class: "card" },
      element("summary", {}, "The request"),
      element("pre", { tabindex: 0 }, JSON.stringify(job.request)),
    ),
  );
}
