// The state lives in the address, after the #, so that Back works and a link can point at a tile or a FIFO.

const VIEWS = {
  array: ["Array", arrayView],
  memory: ["Memory", memoryView],
  commands: ["Commands", commandsView],
  cert: ["CERT pages", certView],
  ...(DATA.run && { simulation: ["Simulation", simulationView] }),
  ...(DATA.messages.length > 0 && { messages: [`Messages (${grouped(DATA.messages.length)})`, messagesView] }),
};
const byId = (id) => document.getElementById(id);
const deviceNames = DATA.devices.map((device) => device.name);
let state = {};
let shown = {};

/** With no device named: the one that a run ended on, or else the one that holds the most. */
function openingDevice() {
  const fullest = DATA.devices.reduce((best, each) => (each.tiles.length > best.tiles.length ? each : best));
  const ran = DATA.run?.devices.at(-1);
  return (DEADLOCK && ran) || (DATA.opening.device ?? ran ?? fullest.name);
}

function go(changes, { replace = false } = {}) {
  const entries = Object.entries({ ...state, ...changes }).filter(([, value]) => value !== null && value !== "");
  history[replace ? "replaceState" : "pushState"](null, "", `#${new URLSearchParams(entries)}`);
  render();
}

function summaryOf(device) {
  const cores = device.tiles.filter((tile) => tile.core !== null).length;
  const connections = device.connections.filter((each) => each.kind !== "control").length;
  const fullest = largest(device.tiles.map((tile) => tile.fill));
  const memory = fullest > 0 && `fullest memory ${percent(fullest, 1)}`;
  return [device.part, counted(cores, "core"), counted(connections, "connection"), memory].filter(Boolean).join(" · ");
}

function render() {
  const opening = DATA.opening.sequence && { stream: streamName(DATA.opening) };
  state = { ...opening, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
  const view = Object.hasOwn(VIEWS, state.view) ? state.view : "array";
  const name = deviceNames.includes(state.device) ? state.device : openingDevice();
  const device = shown.device?.name === name ? shown.device : readDevice(DATA.devices[deviceNames.indexOf(name)]);
  if (device !== shown.device || view !== shown.view || state.stream !== shown.stream) {
    const hadFocus = byId("view").contains(document.activeElement);
    shown = { device, view, stream: state.stream, ...VIEWS[view][1](device) };
    show(byId("view"), shown.node);
    show(byId("summary"), summaryOf(device));
    if (hadFocus) byId("view").querySelector("select, aside, button")?.focus({ preventScroll: true });
  }
  shown.update?.();
  if (deviceNames.length > 1) byId("device").firstChild.value = deviceNames.indexOf(name);
  for (const tab of byId("tabs").children) tab.setAttribute("aria-current", tab.dataset.view === view);
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.style.colorScheme
    ? root.style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.style.colorScheme = isDark ? "light" : "dark";
}

function start() {
  const tab = ([view, [label]]) =>
    html("button", { type: "button", "data-view": view, onclick: () => go({ view }) }, label);
  const choose = (n) => select({ device: deviceNames[n], stream: null });
  show(byId("tabs"), Object.entries(VIEWS).map(tab));
  show(
    byId("device"),
    deviceNames.length > 1 &&
      chooser(
        "Device",
        deviceNames.map((name) => `@${name}`),
        0,
        choose,
      ),
  );
  show(byId("verdict"), DATA.run && verdict());
  byId("theme").addEventListener("click", switchTheme);
  addEventListener("popstate", render);
  addEventListener("keydown", (event) => event.key === "Escape" && (state.tile || state.flow) && select({}));
  render();
}

start();
