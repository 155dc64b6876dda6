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

// Opens the served models with their present heat maps, unless the user has gone on to other files.
const query = new URLSearchParams(location.search);
// A link that is copied from the address bar must give nobody access.
query.delete("token");
const models = stateInAddress().models;
if (!Array.isArray(models) || models.every((model) => served.urls.includes(model?.url))) {
  putStateInAddress(served.state, query);
} else {
  history.replaceState(null, "", `${location.pathname}?${query.toString().replaceAll("+", "%20")}`);
}
if (served.svgText) turnOnSvgText();

// A model that cannot be read is left out, or has its error in a popup that is off the screen.
function showErrors() {
  const notice = document.createElement("div");
  notice.role = "alert";
  notice.title = "Click to close";
  notice.textContent = served.errors.map((error) => `Not shown: ${error}`).join("\n");
  notice.style.cssText = `position: fixed; inset: auto 0 0; z-index: 10000; max-height: 20vh; overflow: auto;
    padding: 8px 16px; background: #ffcdd2; color: #1f1f1f; font: 14px/1.5 system-ui; white-space: pre-wrap`;
  notice.addEventListener("click", () => notice.remove());
  document.body.append(notice);
}
if (served.errors.length > 0) addEventListener("DOMContentLoaded", showErrors);
