// Calls to the public API, with the token where the server wants one.
"use strict";

class Problem extends Error {}

async function call(path, { method = "GET", body, prefer } = {}) {
  const token = sessionStorage.getItem("token");
  const headers = { ...(token && { Authorization: `Bearer ${token}` }), ...(prefer && { Prefer: prefer }) };
  const reply = await fetch(path, {
    method,
    headers,
    body: !body || body instanceof FormData ? body : JSON.stringify(body),
  }).catch(() => {
    throw new Problem("The server is not answering. Check that it is running, and try again.");
  });
  if (reply.status === 401) {
    await askForToken(Boolean(token));
    return call(path, { method, body, prefer });
  }
  if (reply.ok) return reply;
  const isProblem = reply.headers.get("Content-Type") === "application/problem+json";
  throw new Problem(isProblem ? (await reply.json()).detail : `A proxy answered ${reply.status} ${reply.statusText}.`);
}

const callJson = async (path, options) => (await call(path, options)).json();

let tokenEntered = null;

function askForToken(wasRefused) {
  tokenEntered ??= new Promise((resolve) => {
    const [form, input] = [byId("token-form"), byId("token")];
    fill(byId("token-error"), wasRefused && "That token is unknown or revoked.");
    form.hidden = false;
    input.focus();
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem("token", input.value.trim());
      [form.hidden, input.value, tokenEntered] = [true, "", null];
      resolve();
    };
  });
  return tokenEntered;
}

// Follows a job to its end, telling `onProgress` of each look at it.
async function finished(job, onProgress = () => {}) {
  while (job.status === "queued" || job.status === "running") {
    onProgress(job);
    job = await callJson(job.links.self, { prefer: "wait=0.5" });
  }
  if (job.status === "failed") throw new Problem(job.error.detail);
  return job;
}

// For a job that is only a step on the way, and should not stay in the user's list.
async function reportOf(route, body) {
  const job = await finished(await callJson(`/v1/${route}`, { method: "POST", body }));
  const report = await callJson(`${job.links.report}.json`);
  await call(job.links.self, { method: "DELETE" });
  return report;
}

async function download(path, name = path.split("?")[0].split("/").at(-1)) {
  save(await (await call(path)).blob(), name);
}
