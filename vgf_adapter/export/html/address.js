// What both an exported page and `view` tell Model Explorer's web app before it starts.

// The state in the address. A link that was cut short has none.
function stateInAddress() {
  try {
    return JSON.parse(new URLSearchParams(location.search).get("data")) ?? {};
  } catch {
    return {};
  }
}

// The app reads what to open from the address. A link may bring its own selection.
function putStateInAddress(state, query = new URLSearchParams()) {
  const given = stateInAddress().uiState;
  const isUsable = (pane) => Array.isArray(pane?.deepestExpandedGroupNodeIds);
  const isWhole = Array.isArray(given?.paneStates) && given.paneStates.length > 0 && given.paneStates.every(isUsable);
  query.set("data", JSON.stringify({ ...state, uiState: isWhole ? given : state.uiState }));
  history.replaceState(null, "", `${location.pathname}?${query.toString().replaceAll("+", "%20")}`);
}

// The canvas draws anything but ASCII as "?". This changes what the app reads, not what the user has saved.
function turnOnSvgText() {
  const getItem = Storage.prototype.getItem;
  Storage.prototype.getItem = function (key) {
    const saved = getItem.call(this, key);
    if (key !== "model_explorer_settings") return saved;
    return JSON.stringify({ ...JSON.parse(saved || "{}"), use_svg_text_renderer: true });
  };
}
