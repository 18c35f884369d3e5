// The form: choose a graph and a job, run it, and list earlier jobs.
"use strict";

const form = byId("job-form");
const READ_OPTIONS = "nodes format directed bipartite header source target weight label sheet decimal encoding".split(" ");
const EXAMPLES = {
  karate: { graph: "karate.csv", truth: "karate-clubs.csv", known: "karate-leaders.csv" },
  miserables: { graph: "les-miserables.csv" },
  planted: { model: { groups: 4, mean_degree: 8, epsilon: 0.12 }, node_count: 1000 },
  random: { model: { groups: 1, mean_degree: 6, epsilon: 1 }, node_count: 1000 },
};
let graph = null; // a promise of the stored graph's summary
let generated = null;
let shown = null; // the job whose progress or report is on the page

// A message that begins with a field's name stands beside that field.
function showError(error, fallback = "run") {
  if (!(error instanceof Problem)) throw error;
  const [, field, rest] = error.message.match(/^(\w+): (.*)$/s) ?? [];
  const beside = document.querySelector(`[data-error="${field}"]`);
  const place = beside && !beside.closest("[hidden]") ? beside : document.querySelector(`[data-error="${fallback}"]`);
  fill(place, place === beside ? rest : error.message);
  place.closest("details")?.setAttribute("open", "");
  place.scrollIntoView({ block: "nearest" });
}

const clearErrors = () => document.querySelectorAll("[data-error]").forEach((place) => fill(place));
const filledIn = () =>
  [...new FormData(form)].filter(([name, value]) => name !== "kind" && (value instanceof File ? value.name : value));
const isReadField = ([name]) => name === "graph" || READ_OPTIONS.includes(name);
const isJobField = ([name]) => name === "encoding" || !isReadField([name]); // the encoding is the tables' too

function formData(entries) {
  const data = new FormData();
  for (const [name, value] of entries) data.append(name, value);
  return data;
}

function showCurl() {
  const quoted = (text) => (/^[\w=@.\/:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
  const fileName = (name) => (/^[\w. -]+$/.test(name) ? name : `"${name.replace(/["\\]/g, "\\$&")}"`);
  const part = ([name, value]) => {
    if (value instanceof File) return `-F ${quoted(`${name}=@${fileName(value.name)}`)}`;
    return `${/^[\w.-]+$/.test(value) ? "-F" : "--form-string"} ${quoted(`${name}=${value}`)}`;
  };
  const token = sessionStorage.getItem("token") ? ['-H "Authorization: Bearer $CAVITY_TOKEN"'] : [];
  const entries = generated ? [["graph", generated], ...filledIn().filter(isJobField)] : filledIn();
  fill(
    byId("curl"),
    ["curl", quoted(`${location.origin}/v1/${form.kind.value}`), ...token, ...entries.map(part)].join(" "),
  );
}

function showKind() {
  for (const part of form.querySelectorAll("[data-kinds]"))
    part.hidden = part.disabled = !part.dataset.kinds.includes(form.kind.value);
}

function useGraph(summary) {
  clearErrors();
  fill(byId("reading"), "Reading the graph…");
  const current = (graph = summary.then(
    (stored) => {
      if (graph !== current) return stored;
      fill(byId("reading"), element("strong", {}, stored.name ?? "A generated graph"), describeGraph(stored));
      fill(
        byId("attributes"),
        stored.node_attributes.map((name) => element("option", { value: name })),
      );
      showCurl();
      return stored;
    },
    (error) => {
      if (graph !== current) return;
      fill(byId("reading"));
      showError(error, "graph");
    },
  ));
}

function upload() {
  generated = null;
  useGraph(callJson("/v1/graphs", { method: "POST", body: formData(filledIn().filter(isReadField)) }));
}

async function exampleGraph(example) {
  if (example.model) {
    generated = (await reportOf("generate", example)).result.graph;
    byId("truth-attribute").value = example.model.groups > 1 ? "group" : "";
    return callJson(`/v1/graphs/${generated}`);
  }
  for (const [field, name] of Object.entries(example)) {
    const files = new DataTransfer();
    files.items.add(new File([await (await call(`/examples/${name}`)).blob()], name));
    byId(field).files = files.files;
  }
  return callJson("/v1/graphs", { method: "POST", body: formData(filledIn().filter(isReadField)) });
}

function clearForm() {
  const kind = form.kind.value;
  form.reset();
  [form.kind.value, generated] = [kind, null];
}

async function open(job) {
  const id = (shown = job.id);
  replacePlots(byId("report"));
  [byId("progress").hidden, byId("save-report").hidden] = [false, true];
  byId("cancel").onclick = () => call(job.links.cancel, { method: "POST" }).catch(showError);
  try {
    job = await finished(job, ({ progress }) => {
      if (shown !== id) return;
      byId("bar").value = progress.fraction;
      fill(byId("stage"), progress.stage);
    });
    const data = job.status === "succeeded" && (await callJson(`${job.links.report}.json`));
    if (shown !== id) return;
    if (!data) return fill(byId("report"), element("p", { class: "card", role: "status" }, "The job was canceled."));
    renderReport(byId("report"), data, { heading: "h2", download: (path) => download(path).catch(showError) });
    byId("save-report").hidden = false;
    byId("save-report").onclick = () => download(job.links.report, "report.html").catch(showError);
    byId("report").querySelector("h2").focus({ preventScroll: true });
    byId("report").scrollIntoView({ behavior: "smooth" });
  } finally {
    if (shown === id) byId("progress").hidden = true;
    await listJobs();
  }
}

async function run(event) {
  event.preventDefault();
  if (!graph) throw new Problem("graph: Choose a file or an example first.");
  const stored = await graph;
  if (!stored) return;
  clearErrors();
  const body = formData([["graph", stored.id], ...filledIn().filter(isJobField)]);
  await open(await callJson(`/v1/${form.kind.value}`, { method: "POST", body, prefer: "respond-async" }));
}

async function listJobs(limit = 10) {
  const [{ jobs, total }, { graphs }] = [
    await callJson(`/v1/jobs?limit=${limit}`),
    await callJson("/v1/graphs?limit=1000"),
  ];
  const names = new Map(graphs.map(({ id, name }) => [id, name]));
  const remove = (job) => call(job.links.self, { method: "DELETE" }).then(() => listJobs(limit));
  const row = (job) => [
    new Date(job.created_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
    job.kind,
    names.get(job.request.graph) ?? "",
    job.status,
    [
      button("Open", () => open(job).catch(showError)),
      " ",
      button("Delete", () => confirm("Delete this job and its answer?") && remove(job).catch(showError)),
    ],
  ];
  const more = total > jobs.length && limit < 10000 && button("Show more", () => listJobs(10 * limit).catch(showError));
  fill(
    byId("jobs"),
    jobs.length ? table(["Started", "Job", "Graph", "Status", "Actions"], jobs.map(row)) : "None yet.",
    more,
  );
}

form.onsubmit = (event) => run(event).catch(showError);
form.onchange = ({ target }) => {
  showKind();
  if (target.name === "graph" && form.dataset.example) {
    // An example's labels do not belong to the user's own graph.
    for (const id of ["truth", "known", "truth-attribute"]) byId(id).value = "";
    delete form.dataset.example;
  }
  if (isReadField([target.name]) && byId("graph").files.length) upload();
  showCurl();
};
for (const choice of document.querySelectorAll("[data-example]")) {
  choice.onclick = () => {
    clearForm();
    form.dataset.example = choice.dataset.example;
    useGraph(exampleGraph(EXAMPLES[choice.dataset.example]));
  };
}
byId("drop").ondragover = (event) => event.preventDefault();
byId("drop").ondrop = (event) => {
  event.preventDefault();
  byId("graph").files = event.dataTransfer.files;
  form.onchange({ target: byId("graph") });
};
showKind();
showCurl();
listJobs().catch(showError);
