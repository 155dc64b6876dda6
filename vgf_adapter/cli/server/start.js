// Unlike a cookie, what a page stores belongs to its own port, and the browser sends it nowhere.
localStorage.setItem(served.tokenKey, served.token);
const isOurs = (url) => new URL(url, document.baseURI).origin === location.origin;
const plainFetch = fetch;
window.fetch = async (resource, options) => {
  const request = new Request(resource, options);
  if (isOurs(request.url)) request.headers.set("Authorization", `token ${served.token}`);
  return plainFetch(request);
};
// A stream of events can have no header.
window.EventSource = class extends EventSource {
  constructor(url, options) {
    const address = new URL(url, document.baseURI);
    if (isOurs(address)) address.searchParams.set("token", served.token);
    super(address, options);
  }
};

// Opens the served models unless the user has gone on to other files.
const query = new URLSearchParams(location.search);
// A link that is copied from the address bar must give nobody access.
query.delete("token");
const models = stateInAddress().models;
const isServed = (model) => served.urls.includes(model?.url);
if (served.urls.length > 0 && (!Array.isArray(models) || models.every(isServed))) {
  putStateInAddress(served.state, query);
} else {
  history.replaceState(null, "", `${location.pathname}?${query.toString().replaceAll("+", "%20")}`);
}
if (served.svgText) turnOnSvgText();

// What the server says of each open model, besides its graphs.
const answers = new WeakMap();
watchRenderers(async (renderer, model, position) => {
  const { modelPath, adapterId } = model.graphs[position];
  if (adapterId !== served.adapterId) return showHeatMaps(renderer, {}, served.colourNames);
  const isNew = !answers.has(model);
  if (isNew) answers.set(model, fetch(`/api/v1/viewing?path=${encodeURIComponent(modelPath)}`).then((r) => r.json()));
  const viewing = await answers.get(model);
  if (viewing.svgText && !app.config().svgTextRenderer) {
    app.config.update((config) => ({ ...config, svgTextRenderer: true }));
    app.processGraph(renderer.paneId);
  }
  showHeatMaps(renderer, viewing.heatMaps[position] ?? {}, served.colourNames);
  if (isNew && model === app.curGraphCollections()[0]) openOnFirstGraph(model, position, viewing);
});

// The address keeps the user's place across a reload, but not once the file is another program.
// With no place to keep, as for a model from the start page, the app would take the largest graph.
function openOnFirstGraph(model, position, { graphIds, firstGraph }) {
  const key = `graphs of ${model.graphs[0].modelPath}`;
  const [before, now] = [sessionStorage.getItem(key), JSON.stringify([firstGraph, graphIds])];
  sessionStorage.setItem(key, now);
  const keepsPlace = app.curInitialUiState()?.paneStates.length > 0 && (before === null || before === now);
  if (keepsPlace || graphIds[position] === firstGraph || !graphIds.includes(firstGraph)) return;
  const pane = { selectedCollectionLabel: model.label, selectedNodeId: "", deepestExpandedGroupNodeIds: [] };
  goTo([{ ...pane, selectedGraphId: model.graphs[graphIds.indexOf(firstGraph)].id }]);
}

// The app would say nothing of a model or an overlay that is left out.
function showNotices() {
  const notice = element("div", { className: "notice", role: "alert", title: "Click to close" }, served.notices.join("\n"));
  notice.onclick = () => notice.remove();
  document.body.append(notice);
}
if (served.notices.length > 0) addEventListener("DOMContentLoaded", showNotices);
