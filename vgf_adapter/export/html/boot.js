// Starts Model Explorer's web app from the data in this page, and stands in for its server.
(async () => {
  async function unpack(id) {
    const bytes = Uint8Array.from(atob(document.getElementById(id).textContent), (c) => c.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }
  function add(tag, properties) {
    return document.head.appendChild(Object.assign(document.createElement(tag), properties));
  }
  const fileName = (url) => String(url).split("?")[0].split("/").pop();
  const [host, { files, state, heatMaps, colourNames, svgText }] = await Promise.all([unpack("host"), unpack("model")]);

  const jsonLoader = { id: "builtin_json", name: "JSON", type: "adapter", fileExts: ["json"], description: "" };
  window.fetch = async (resource) => {
    const url = new URL(resource.url ?? resource, "file:///");
    const name = fileName(url.pathname);
    if (name === "get_extensions") return Response.json([jsonLoader]);
    if (name === "read_text_file") {
      return Response.json({ content: JSON.stringify(files[url.searchParams.get("path")]) });
    }
    return name in host ? new Response(host[name]) : Response.json({});
  };

  const RealWorker = Worker;
  const workerUrl = URL.createObjectURL(new Blob([host.worker], { type: "text/javascript" }));
  window.Worker = class extends RealWorker {
    constructor() {
      super(workerUrl);
    }
  };
  window.EventSource = class extends EventTarget {};

  const imageSource = Object.getOwnPropertyDescriptor(HTMLImageElement.prototype, "src");
  Object.defineProperty(HTMLImageElement.prototype, "src", {
    ...imageSource,
    set(url) {
      imageSource.set.call(this, host[fileName(url)] ?? url);
    },
  });

  // A link that is clicked while the app starts has to wait for it.
  let clicked;
  function followLink() {
    if (!clicked || !app?.panes().every((pane) => renderers.has(pane.id))) return;
    document.querySelector("header [aria-current]")?.removeAttribute("aria-current");
    clicked.setAttribute("aria-current", "true");
    goTo(JSON.parse(clicked.dataset.panes));
    clicked = undefined;
  }
  document.querySelector("header")?.addEventListener("click", (event) => {
    clicked = event.target.closest("[data-panes]");
    if (clicked) event.preventDefault();
    followLink();
  });
  watchRenderers((renderer, model, position) => {
    showHeatMaps(renderer, heatMaps[model.label][position], colourNames);
    followLink();
  });
  putStateInAddress(state);
  if (svgText) turnOnSvgText();

  // A page from a file may change its query, but not its path.
  const replaceState = history.replaceState.bind(history);
  history.pushState = history.replaceState = (entry, title, url) =>
    replaceState(entry, title, location.pathname + new URL(url ?? location.href, location.href).search);

  // With this defined, the app does not check for a new version.
  window.modelExplorer = {};
  add("base", { href: location.pathname });
  add("style", { textContent: host.styles });
  document.getElementById("status").replaceWith(document.createElement("app-root"));
  add("script", { type: "module", async: false, textContent: host.polyfills });
  add("script", { type: "module", async: false, textContent: host.main });
})().catch((error) => {
  document.body.textContent = `This browser cannot open the page: ${error}`;
});
