// Starts the report in its own page. Saved to a file, it has no server to fetch downloads from.
renderReport(byId("report"), JSON.parse(byId("data").textContent), {
  heading: "h1",
  download: location.protocol.startsWith("http") ? (path) => location.assign(path) : null,
});
