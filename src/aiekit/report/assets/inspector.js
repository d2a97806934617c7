// The panel beside the array and the memories. It describes the selection, or else lists what can be selected.

const select = (selection) => go({ tile: null, flow: null, ...selection });
const tileLink = (at) => link(tileName(at), { view: "array", flow: null, tile: at });

function courseOf({ source, dests }) {
  return `${tileName(source.tile)} → ${dests.length === 1 ? tileName(dests[0].tile) : counted(dests.length, "end")}`;
}

function flowLink(device, name) {
  const connection = device.named.get(name);
  return connection ? link(name, { view: "array", tile: null, flow: connection.number }) : name;
}

/** `preview` is told of the connection under the pointer or the focus. */
function connectionList(connections, preview) {
  const isMeasured = connections.some((connection) => connection.moved !== null);
  const item = (connection) => {
    const [enter, leave] = [() => preview({ connection }), () => preview(null)];
    const onclick = () => select({ flow: connection.number });
    return html(
      "button.item",
      { type: "button", onclick, onmouseenter: enter, onfocus: enter, onmouseleave: leave, onblur: leave },
      swatch(connection.colour),
      html("span.label", connection.label),
      html("span.quiet", courseOf(connection)),
      isMeasured && html("span.amount", connection.moved !== null && size(connection.moved)),
    );
  };
  return html("div.list", connections.map(item));
}

function waitItem(wait) {
  return html(
    `div.step.${wait.isCause ? "cause" : ""}`,
    html("span.number", wait.step ?? "·"),
    html("div", html("p", html("strong", wait.actor), " ", wait.reason), quotation(wait.place)),
  );
}

function deadlockStory({ chain, cycle }) {
  const cause = cycle
    ? `The cause is a cycle: step ${chain.length} waits on step ${chain.length - cycle + 1}.`
    : chain.length > 1 && `The starved end is step ${chain.length}: all the rest wait on it, and nothing can move it.`;
  return [chain.map(waitItem), cause && html("p.alarm", cause)];
}

function overview(device, preview) {
  const list = html("div");
  const filter = (text) => {
    const matches = (each) => `${each.label} ${each.kind} ${courseOf(each)}`.toLowerCase().includes(text.toLowerCase());
    const found = device.connections.filter(matches);
    const ofKind = (control) => found.filter((each) => (each.kind === "control") === control);
    const summary = html("summary", counted(ofKind(true).length, "control route"));
    show(
      list,
      found.length ? connectionList(ofKind(false), preview) : html("p.quiet", "None."),
      ofKind(true).length > 0 && html("details", summary, connectionList(ofKind(true), preview)),
    );
  };
  filter("");
  const oninput = (event) => filter(event.target.value);
  return [
    device.deadlock && [html("h2", "Who waits on whom"), deadlockStory(device.deadlock)],
    !device.tiles.length &&
      DATA.devices.length > 1 &&
      html("p.notice", "This device uses no tile. Choose another above."),
    html("h2", "Connections"),
    device.connections.length > 12 &&
      html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", oninput }),
    list,
  ];
}

const part = (title, aside, ...content) => [html("h3", title, html("span.quiet", aside)), content];

function waitsAmong(device, matches) {
  const waits = device.deadlock?.waits.filter(matches) ?? [];
  return waits.length > 0 && part("Stuck here", "", waits.map(waitItem));
}

function connectionDetails(device, connection) {
  const { name, kind, moved, source, dests } = connection;
  const facts = Object.entries({
    Kind: kind,
    ...connection.facts,
    ...(moved !== null && { Moved: `${grouped(moved)} bytes` }),
  });
  const fact = (label, text) =>
    label === "Linked with" ? text.split(/(, )(?=@)/).map((each) => flowLink(device, each)) : text;
  const end = (role) => (each) => [role, tileLink(each.tile), each.port];
  const owned = (field) =>
    device.tiles.flatMap((tile) =>
      tile[field].filter((each) => name && each.owner === name).map((each) => [tile, each]),
    );
  const buffers = owned("regions").map(([tile, each]) => [
    tileLink(tile.at),
    each.name,
    html("code", hex(each.address)),
  ]);
  const locks = owned("locks").map(([tile, each]) => [tileLink(tile.at), each.name, each.number, each.initial]);
  const way = (dest) => html("p.way", dest.way.replaceAll(" : ", " "), ` → ${dest.port}`);
  return [
    quotation(connection.place),
    html(
      "dl",
      facts.map(([label, text]) => [html("dt", label), html("dd", fact(label, text))]),
    ),
    waitsAmong(device, (wait) => name && wait.stream === name),
    part("Ends", "", table(["", "Tile", "Port"], [end("from")(source), ...dests.map(end("to"))])),
    buffers.length > 0 && part("Buffers", "", table(["Tile", "Name", ">Address"], buffers)),
    locks.length > 0 && part("Locks", "", table(["Tile", "Name", ">Id", ">Initial"], locks)),
    connection.isRouted && html("details", html("summary", "Switch inputs on the way"), dests.map(way)),
  ];
}

function memoryDetails(device, tile) {
  const capacity = tile.limits.memory_bytes;
  const row = (region) => [
    html("code", hex(region.address, capacity > 0x10000 ? 5 : 4)),
    region.free
      ? html("span.quiet", "free")
      : html("span", { title: region.type }, swatch(regionColour(device, region)), regionName(region)),
    grouped(region.size),
    lineNumber(region.place ?? null),
  ];
  const regions = [...tile.regions, ...tile.gaps].sort((a, b) => a.address - b.address);
  return part(
    "Memory",
    `${size(tile.used)} of ${size(capacity)}`,
    memoryBar(device, tile),
    table(["Address", "Name", ">Bytes", ">Line"], regions.map(row)),
  );
}

function resourceDetails(device, tile) {
  const moved = (channel) => (device.wasRun ? size(channel.moved ?? 0) : "");
  const use = ({ channel, buffer }) =>
    channel ? [html("span.quiet", channel), " ", buffer] : html("span.quiet", "written by a sequence");
  const tables = {
    Locks: [
      [">Id", "Name", ">Initial", ">Line"],
      tile.locks.map((l) => [l.number, l.name, l.initial, lineNumber(l.place)]),
    ],
    Descriptors: [
      [">Id", "Use", ">Bytes", ">Next", ">Line"],
      tile.descriptors.map((d) => [d.number, use(d), d.size && grouped(d.size), d.following, lineNumber(d.place)]),
    ],
    Channels: [
      ["Channel", "Carries", device.wasRun ? ">Moved" : "", ">Line"],
      tile.channels.map((c) => [c.name, flowLink(device, c.carries), moved(c), lineNumber(c.place)]),
    ],
  };
  return resourcesOf(tile).map(([name, used, most]) =>
    part(name, `${used} of ${most}`, used > 0 && table(...tables[name])),
  );
}

function tileDetails(device, tile, preview) {
  return [
    quotation(tile.core),
    waitsAmong(device, (wait) => `${wait.tile}` === `${tile.at}`),
    tile.limits.memory_bytes > 0 && memoryDetails(device, tile),
    resourceDetails(device, tile),
    tile.connections.length > 0 && part("Connections", "", connectionList(tile.connections, preview)),
    html("p", link("Commands for this tile", { view: "commands", find: `tile ${tile.name}` })),
  ];
}

function selectionOf(device) {
  const at = state.tile?.split(",").map(Number);
  const exists = at?.length === 2 && at[0] in Array(device.columns).fill() && at[1] in device.rows;
  return { tile: exists ? device.tileAt(at) : null, connection: device.connections[Number(state.flow)] };
}

/** A view of `content` and the panel. `light` marks a selection in the content. */
function withInspector(device, content, light) {
  const panel = html("aside.card", { tabindex: -1, "aria-label": "Details" });
  const preview = (selection) => light(selection ?? selectionOf(device));
  const update = () => {
    const { tile, connection } = selectionOf(device);
    const hadFocus = panel.contains(document.activeElement);
    const close = html("button", { type: "button", title: "Escape", onclick: () => select({}) }, "Close");
    const title = (...words) => html("div.title", html("h2", words), close);
    if (connection)
      show(panel, title(swatch(connection.colour), connection.label), connectionDetails(device, connection));
    else if (tile)
      show(panel, title(`Tile ${tile.name} `, html("span.quiet", tile.kind)), tileDetails(device, tile, preview));
    else show(panel, overview(device, preview));
    panel.scrollTop = 0;
    if (hadFocus) panel.focus({ preventScroll: true });
    preview(null);
  };
  return { node: html("div.split", content, panel), update };
}
