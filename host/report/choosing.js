// Shows the model that is chosen in the plot or the table, with its command and its battery life.
const details = document.getElementById("chosen");
const scatter = document.querySelector("#candidates .panel");
const battery = document.getElementById("battery");
let chosen;

// The folder comes from the page's own address, so the commands still hold once a run has been moved.
function runFolder() {
  try {
    const path = decodeURIComponent(new URL(".", location.href).pathname).replace(/^\/(?=[A-Za-z]:\/)/, "");
    return location.protocol === "file:" && !location.host ? path : "./";
  } catch {
    return "./";
  }
}

function quoted(path) {
  if (/^[\w@+:,./-]+$/.test(path)) return path;
  const isWindows = /^[A-Za-z]:\//.test(path);
  return isWindows ? `"${path}"` : `'${path.replaceAll("'", "'\\''")}'`;
}

// It scrolls the table alone, where scrollIntoView would move the page too.
function revealRow(row) {
  if (!row) return;
  const scroller = row.closest(".scroller");
  const [place, frame] = [row, scroller].map(element => element.getBoundingClientRect());
  const top = frame.top + scroller.querySelector("thead").offsetHeight;
  scroller.scrollTop += Math.min(0, place.top - top) + Math.max(0, place.bottom - frame.bottom);
}

function choose(id) {
  const template = document.getElementById(`model-${id}`);
  if (!template) return;
  chosen = Number(id);
  details.replaceChildren(template.content.cloneNode(true));
  for (const path of details.querySelectorAll("var")) path.replaceWith(quoted(runFolder() + path.textContent));
  for (const note of details.querySelectorAll(".elsewhere")) note.hidden = runFolder() !== "./";
  for (const name of document.querySelectorAll(".chosen-id")) name.textContent = id;
  for (const radio of document.getElementsByName("model")) radio.checked = radio.value === String(id);
  revealRow(document.querySelector("#models tr:has(:checked)"));
  for (const [name, value] of Object.entries(template.dataset)) battery.elements[name].value = value;
  estimateBatteryLife();
  views.get(scatter)?.signal("chosen", chosen).runAsync();
}

function chooseAndRemember(id) {
  choose(id);
  history.replaceState(null, "", `#candidate-${id}`);
}

function shownPanel() {
  return panelsOf("candidates")[document.querySelector("[name=cost]:checked").value];
}

async function drawCandidates() {
  const { mark, encoding, params, ...rest } = shownPanel();
  const ring = {
    name: "ring",
    transform: [{ filter: "datum.candidate === chosen" }],
    mark: { type: "point", size: 260, color: "black", opacity: 1 },
    encoding: { x: encoding.x, y: encoding.y },
  };
  const layer = [{ mark, encoding, params }, ring];
  const view = await drawPanel(scatter, { ...rest, layer, params: [{ name: "chosen", value: chosen }] });
  view.addEventListener("click", (_, item) => {
    if (item?.datum?.candidate !== undefined) chooseAndRemember(item.datum.candidate);
  });
}

function stepThroughPlot(event) {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowDown: -1, ArrowUp: 1 }[event.key];
  if (!step || event.altKey) return;
  event.preventDefault();
  const { data, encoding } = shownPanel();
  const field = encoding[["ArrowLeft", "ArrowRight"].includes(event.key) ? "x" : "y"].field;
  const points = [...data.values].sort((a, b) => a[field] - b[field]);
  const next = points[points.findIndex(point => point.candidate === chosen) + step];
  if (next) chooseAndRemember(next.candidate);
}

function estimateBatteryLife() {
  const value = name => battery.elements[name].valueAsNumber;
  const duty = value("rate") * value("latency") / 1000;
  const hours = value("capacity") / (duty * value("active") + (1 - duty) * value("asleep"));
  let answer = `${hours.toFixed(1)} hours, or ${(hours / 24).toFixed(1)} days.`;
  if ([...battery.querySelectorAll("input")].some(input => input.valueAsNumber < 0)) answer = "None of these can be negative.";
  else if (duty > 1) answer = "That many inferences do not fit into a second.";
  else if (!isFinite(hours)) answer = "Fill in all five, with some current.";
  battery.elements.life.value = answer;
}

const followAddress = () => choose(location.hash.replace("#candidate-", ""));
choose(details.dataset.recommended);
followAddress();
addEventListener("hashchange", followAddress);
battery.oninput = estimateBatteryLife;
addEventListener("pageshow", estimateBatteryLife); // after Back, a browser may have put other values in
if (scatter) {
  scatter.onkeydown = stepThroughPlot;
  document.getElementById("costs").onchange = () => redraw(drawCandidates);
  for (const radio of document.getElementsByName("model")) {
    radio.onchange = () => chooseAndRemember(radio.value);
    radio.closest("tr").onclick = () => chooseAndRemember(radio.value);
  }
}
drawAll();
