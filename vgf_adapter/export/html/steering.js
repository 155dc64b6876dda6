// Steers Model Explorer's web app, on an exported page and under `view`: its zoom, its heat maps, and which node shows.
// The app has no interface for that, but it puts each pane's renderer into a global. A renderer lasts for one graph.
const renderers = new Map();
// The service that holds the open models and the panes.
let app;

// `onGraph` gets each new renderer, with the model that it shows and the position of its graph in that model.
function watchRenderers(onGraph) {
  function set(byPosition, position, renderer) {
    byPosition[position] = renderer;
    if (renderer.inPopup) return true;
    renderers.set(renderer.paneId, renderer);
    app = renderer.appService;
    openAtReadableSize(renderer);
    const isShown = (graph) => graph.id === renderer.curModelGraph.id;
    const model = app.curGraphCollections().find((each) => each.graphs.some(isShown));
    // The app is still setting the pane up.
    setTimeout(() => onGraph(renderer, model, model.graphs.findIndex(isShown)));
    return true;
  }
  window.me_test = { renderers: new Proxy({}, { set }) };
}

// In pixels for each unit of the layout, where a label is 11 units high.
const LEAST_ZOOM = 1;
const MOST_ZOOM = 1.25;
// In pixels.
const TOOLBAR_HEIGHT = 56;
const KEY_HEIGHT = 40;
const MARGIN = 12;

// The app would shrink any graph until it fits. Now a large one opens at its top, and only "Fit to screen" shrinks it.
function openAtReadableSize(renderer) {
  const camera = renderer.webglRendererThreejsService;
  camera.zoomFitGraph = (padding, duration = 200) => {
    const userAsked = padding === undefined;
    const drawn = renderer.curModelGraph.rootNodes.filter((node) => !node.hideInLayout);
    const [first] = drawn.sort((a, b) => renderer.getNodeY(a) - renderer.getNodeY(b));
    if (first) frame(renderer, first, userAsked ? 0 : LEAST_ZOOM, duration);
  };
  // The app frames an open layer well. A node it magnifies, and puts in the middle even if nothing is above it.
  const zoomFitOnNode = camera.zoomFitOnNode.bind(camera);
  camera.zoomFitOnNode = (id, graph, duration) => {
    const node = graph.nodesById[id];
    if (!node || node.expanded) zoomFitOnNode(id, graph, duration);
    else setTimeout(() => frame(renderer, node, LEAST_ZOOM, duration));
  };
  camera.zoomFitGraph(0.9, 0);
}

// Shows as much of the graph as fits at `leastZoom` or more, with `node` as near the middle as the graph's edges allow.
function frame(renderer, node, leastZoom, duration) {
  const { currentMinX: left, currentMaxX: right, currentMinZ: top, currentMaxZ: bottom } = renderer;
  const container = renderer.container.nativeElement;
  const [width, height] = [container.clientWidth - 2 * MARGIN, container.clientHeight - TOOLBAR_HEIGHT - KEY_HEIGHT];
  const zoom = Math.max(leastZoom, Math.min(width / (right - left), height / (bottom - top), MOST_ZOOM));
  if (!(zoom > 0)) return;

  function centre(wanted, start, end, room) {
    const half = room / zoom / 2;
    return end - start <= 2 * half ? (start + end) / 2 : Math.min(Math.max(wanted, start + half), end - half);
  }
  const x = centre(renderer.getNodeX(node) + renderer.getNodeWidth(node) / 2, left, right, width);
  const y = centre(renderer.getNodeY(node) + renderer.getNodeHeight(node) / 2, top, bottom, height);
  const camera = renderer.webglRendererThreejsService;
  const scale = zoom / camera.convertZFromSceneToScreen(1);
  camera.centerViewAt(x, y - (TOOLBAR_HEIGHT - KEY_HEIGHT) / 2 / zoom, scale, duration);
}

// Takes each pane to the graph and the node of one of `paneStates`, which are as in the address.
function goTo(paneStates) {
  const isOnLeft = (state) => state.selectedCollectionLabel === app.panes()[0].modelGraph?.collectionLabel;
  // The user may have swapped the panes.
  const ordered = paneStates.toSorted((a, b) => isOnLeft(b) - isOnLeft(a));
  // A new renderer opens on this.
  app.curInitialUiState.set({ paneStates: ordered });
  ordered.forEach(({ selectedGraphId, selectedNodeId }, pane) => {
    const shown = app.panes()[pane];
    if (shown?.modelGraph?.id === selectedGraphId) {
      if (!renderers.get(shown.id).revealNode(selectedNodeId, false)) app.selectNode(shown.id, undefined);
    } else {
      if (shown) app.selectNode(shown.id, undefined);
      const graphs = app.curGraphCollections().flatMap((model) => model.graphs);
      app.selectGraphInPane(graphs.find((graph) => graph.id === selectedGraphId), pane);
    }
  });
}
