// How every plot looks, and the frame around it.
"use strict";

// Okabe and Ito's colours, then Paul Tol's. Shapes differ too, so no reader depends on colour alone.
const COLOURS = [
  "#0072b2",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#56b4e9",
  "#d55e00",
  "#332288",
  "#999933",
  "#882255",
  "#44aa99",
  "#555555",
];
const SHAPES = ["circle", "square", "diamond", "triangle-up", "pentagon", "triangle-down", "hexagon"];
const BLUES = [
  [0, "#ffffff"],
  [0.15, "#d5e6f4"],
  [0.5, "#4f9bcb"],
  [1, "#08306b"],
];
const INK = "#1d2733";
const GREY = "#8b96a3";
const HIDDEN_AXIS = { visible: false };

const colourOf = (group) => COLOURS[group % COLOURS.length];
const shapeOf = (group) => SHAPES[group % SHAPES.length];
const tinted = (hex) => `rgb(${[1, 3, 5].map((at) => Math.round(150 + 0.41 * parseInt(hex.slice(at, at + 2), 16)))})`;
// Plotly reads tags and links in any text that it is given.
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const shortened = (text) => plain(text.length > 22 ? `${text.slice(0, 21)}…` : text);

function axis(title, options = {}) {
  const look = {
    showgrid: false,
    zeroline: false,
    showline: true,
    linecolor: GREY,
    ticks: "outside",
    tickcolor: GREY,
    automargin: true,
  };
  return { ...look, title: { text: title, standoff: 8 }, ...options };
}

function namedAxis(title, names, options = {}) {
  const shown = range(names.length).filter((index) => index % Math.ceil(names.length / 14) === 0);
  return axis(title, {
    tickvals: shown,
    ticktext: shown.map((index) => shortened(names[index])),
    constrain: "domain",
    ...options,
  });
}

function upright(x, dash = "dash") {
  return { type: "line", x0: x, x1: x, y0: 0, y1: 1, yref: "paper", line: { color: INK, width: 1, dash } };
}

function draw(canvas, { traces, layout }) {
  const base = {
    font: { family: "Helvetica, Arial, sans-serif", size: 13, color: INK },
    margin: { l: 10, r: 10, t: 10, b: 10 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemsizing: "constant" },
    showlegend: false,
    hovermode: "closest",
  };
  return Plotly.react(canvas, traces, { ...base, ...layout }, { responsive: true, displayModeBar: false });
}

// `plot` holds a title, a caption, Plotly's traces and layout, and perhaps a size. It is drawn once it is in the page.
function figure(plot) {
  if (!plot) return null;
  const canvas = element("div", { class: "canvas", role: "img", "aria-label": `${plot.title}. ${plot.caption}` });
  const filename = plot.title.toLowerCase().replace(/\W+/g, "-");
  const saveSvg = button("Save SVG", () =>
    Plotly.downloadImage(canvas, { format: "svg", filename, width: null, height: null }),
  );
  saveSvg.setAttribute("aria-label", `Save SVG: ${plot.title}`);
  canvas.drawn = Promise.resolve().then(() => draw(canvas, plot));
  const top = element("header", {}, element("h3", {}, plot.title), saveSvg);
  return element("figure", { class: plot.size }, top, canvas, element("figcaption", {}, plot.caption));
}

function replacePlots(container, ...children) {
  container.querySelectorAll(".canvas").forEach((canvas) => canvas.drawn.then(() => Plotly.purge(canvas)));
  fill(container, ...children);
}
