// Loads a graph's heat maps, keeps the one that the user picked from graph to graph, and draws its colour key.
// The app calls a heat map a run.

// Undefined until the user picks a map, and null if they pick none.
let pickedMap;
const steeredApps = new WeakSet();

// `maps` are those of the renderer's graph, by a name that is the same in every graph. The first is the default.
// `colourNames` says what the colours that are on no scale mean.
function showHeatMaps(renderer, maps, colourNames) {
  const { nodeDataProviderExtensionService: service, curModelGraph: graph, paneId } = renderer;
  if (!steeredApps.has(app)) {
    steeredApps.add(app);
    rememberPicks(service);
    groupDigitsInTables();
  }
  for (const [name, data] of Object.entries(maps)) {
    const id = JSON.stringify([graph.id, name]);
    if (id in service.runs()) continue;
    service.addRun(id, name, "", graph, { [graph.id]: data });
    for (const result of Object.values(service.runs()[id].results[graph.id])) {
      result.strValue = figureText(result.value, data.name);
    }
  }

  const key = element("div", { className: "colour-key" });
  renderer.container.nativeElement.closest("graph-panel")?.append(key);
  const repaint = renderer.handleCurNodeDataProviderResultsChanged.bind(renderer);
  renderer.handleCurNodeDataProviderResultsChanged = (before, now) => {
    repaint(before, now);
    drawKey(key, renderer, now, colourNames);
  };
  const runs = service.getRunsForModelGraph(graph);
  const shown = pickedMap === undefined ? runs[0] : runs.find((run) => run.runName === pickedMap);
  app.setSelectedNodeDataProviderRunId(paneId, shown?.runId);
  drawKey(key, renderer, shown, colourNames);
}

function rememberPicks(service) {
  const select = app.setSelectedNodeDataProviderRunId.bind(app);
  app.setSelectedNodeDataProviderRunId = (paneId, runId) => {
    // The app also selects maps by itself, but never in answer to one of these.
    if (["click", "change"].includes(window.event?.type)) pickedMap = service.runs()[runId]?.runName ?? null;
    select(paneId, runId);
  };
}

// A menu of the graph's maps, above the colours of the one that shows.
function drawKey(key, renderer, shown, colourNames) {
  const { nodeDataProviderExtensionService: service, curModelGraph: graph, paneId } = renderer;
  const runs = service.getRunsForModelGraph(graph);
  const nameOf = (run) => run.nodeDataProviderData[graph.id].name ?? run.runName;
  const options = runs.map((run) => new Option(nameOf(run), run.runId, false, run.runId === shown?.runId));
  const menu = element("select", { ariaLabel: "Heat map" }, new Option("No heat map", ""), ...options);
  menu.onchange = () => app.setSelectedNodeDataProviderRunId(paneId, menu.value || undefined);
  const data = shown?.nodeDataProviderData?.[graph.id];
  key.replaceChildren(menu, ...(data ? [...scale(data), ...namedColours(data, colourNames)] : []));
  key.hidden = runs.length === 0;
}

// From the least figure to the greatest.
function scale({ name, results, thresholds }) {
  const figures = Object.values(results).map((result) => result.value).filter(Number.isFinite);
  if (!thresholds?.length || figures.length === 0) return [];
  const [least, greatest] = [Math.min, Math.max].map((pick) => figures.reduce((a, b) => pick(a, b)));
  const steps = thresholds.filter((step) => step.value >= least);
  const swatches = steps.map((step) => swatch(step.bgColor, `Up to ${figureText(step.value, name)}`));
  const [start, end] = [least, greatest].map((figure) => element("span", {}, figureText(figure, name)));
  return [element("div", { className: "scale" }, least < greatest ? start : "", ...swatches, end)];
}

function namedColours({ results }, colourNames) {
  const used = new Set(Object.values(results).map((result) => result.bgColor));
  const named = Object.entries(colourNames).filter(([colour]) => used.has(colour));
  return named.map(([colour, name]) => element("div", { className: "named" }, swatch(colour), name));
}

function swatch(colour, title = "") {
  const box = element("i", { title });
  box.style.backgroundColor = colour;
  return box;
}

// A map has its unit in its name, as a column of a user's file does: "time (ms)".
function figureText(figure, mapName = "") {
  if (typeof figure !== "number") return String(figure);
  const unit = mapName.match(/\(([^()]+)\)[^()]*$/)?.[1] ?? mapName.match(/^MACs\b/)?.[0];
  const digits = Number.isInteger(figure) || Math.abs(figure) >= 1e5 ? {} : { maximumSignificantDigits: 6 };
  const number = figure.toLocaleString("en", digits);
  return unit && unit !== "count" ? `${number} ${unit}` : number;
}

// The app writes the figures of its tables as JavaScript does. Their units are in the headings.
function groupDigitsInTables() {
  const cells = "node-data-provider-summary-panel td.value-col";
  new MutationObserver(() => {
    for (const { firstChild: text } of document.querySelectorAll(cells)) {
      const written = text?.nodeValue?.trim() ?? "";
      const grouped = /^-?[\d.]+$/.test(written) ? figureText(Number(written)) : written;
      if (grouped !== written) text.nodeValue = grouped;
    }
  }).observe(document.querySelector("model-graph-visualizer"), { childList: true, characterData: true, subtree: true });
}

// Strings among the children become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
