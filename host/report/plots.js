// Draws each plot at the width that the page has for it.
const AXES_PIXELS = 110, TICK_PIXELS = 80;
const views = new Map();

function panelsOf(name) {
  const { title, hconcat, ...shared } = plots[name];
  return (hconcat ?? [{}]).map(panel => ({ ...shared, ...panel }));
}

async function drawPanel(element, panel) {
  const isSquare = panel.width === panel.height;
  if (isSquare) element.closest(".plot").style.maxWidth = `${panel.width + AXES_PIXELS}px`;
  const width = element.clientWidth;
  const autosize = { type: isSquare ? "fit" : "fit-x", contains: "padding" };
  const fitted = { ...structuredClone(panel), width, height: isSquare ? width : panel.height, autosize };
  fitted.config.axisXQuantitative = { tickCount: Math.ceil(width / TICK_PIXELS) };
  const actions = { export: true, source: false, compiled: false, editor: false };
  views.get(element)?.finalize();
  const { view } = await vegaEmbed(element, fitted, { actions, mode: "vega-lite", renderer: "svg" });
  views.set(element, view);
  return view;
}

function drawPlot(figure) {
  const elements = figure.querySelectorAll(".panel");
  return Promise.all(panelsOf(figure.id).map((panel, index) => drawPanel(elements[index], panel)));
}

// One after the other, since a drawing empties its element first.
let drawing = Promise.resolve();
function redraw(draw) {
  document.body.classList.remove("drawn");
  const latest = drawing = drawing.then(draw).catch(console.error).then(() => {
    if (latest === drawing) document.body.classList.add("drawn");
  });
}

let drawnWidth, resizing;
function drawAll() {
  if (drawnWidth === document.body.clientWidth) return;
  drawnWidth = document.body.clientWidth;
  const figures = [...document.querySelectorAll(".plot")];
  redraw(() => Promise.all(figures.map(figure => figure.id === "candidates" ? drawCandidates() : drawPlot(figure))));
}
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(drawAll, 100);
});
