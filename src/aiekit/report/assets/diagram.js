// Draws the array: tiles, the connections between them, and any deadlock.

const ARROW_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const FACE = 78;

/** A head whose tip is at (x, y), pointing along (dx, dy), which has length 1. */
function arrowhead(x, y, dx, dy, length = 7.5) {
  const [backX, backY, half] = [x - dx * length, y - dy * length, length / 2];
  return svg("path.head", {
    d: `M${x} ${y}L${backX - dy * half} ${backY + dx * half}L${backX + dy * half} ${backY - dx * half}z`,
  });
}

function drawRun(run) {
  const places = run.stops.map(({ port, crossing }) => (crossing ? crossing.across : run.vertical ? port.y : port.x));
  const [low, high] = [Math.min(...places), Math.max(...places)];
  const point = (along) => (run.vertical ? { cx: run.across, cy: along } : { cx: along, cy: run.across });
  return {
    line: run.vertical ? `M${run.across} ${low}V${high}` : `M${low} ${run.across}H${high}`,
    marks: places.filter((at) => low < at && at < high).map((at) => svg("circle.head", { ...point(at), r: 2.8 })),
  };
}

function drawPort({ connection, run, right, isSource, x, y }, labelled) {
  const gap = isSource ? 0 : 6;
  const isNamed = labelled && connection.kind !== "control";
  return {
    line: right ? `M${x + gap} ${y}H${run.across}` : `M${x} ${y + gap}V${run.across}`,
    marks: [
      isSource ? svg("circle.head", { cx: x, cy: y, r: 2.8 }) : arrowhead(x, y, -right, -!right),
      isNamed && svg("text.port", { x: x - 7, y: y + 3.5 }, clipped(connection.label, 15)),
    ],
  };
}

function drawBridge({ port: { connection, right, x, y, room }, forward, far }, layout) {
  const other = right ? [layout.columns[far[0]].start, y] : [x, layout.rows[far[1]].start];
  const [from, to] = forward ? [[x, y], other] : [other, [x, y]];
  const [dx, dy] = to.map((value, axis) => Math.sign(value - from[axis]));
  const label = right
    ? svg("text.port", { x: x - 7, y: y + 3.5 }, clipped(connection.label, 15))
    : svg("text.port.beside", { x: x + 8, y: other[1] - 9 }, clipped(connection.label, Math.max(2, room / 7 - 2) | 0));
  return {
    line: `M${from}L${to[0] - 7 * dx} ${to[1] - 7 * dy}`,
    marks: [arrowhead(...to, dx, dy, 10), layout.labelled && label],
  };
}

function drawConnection({ connection, runs, ports, bridges }, layout, busiest) {
  const { number, kind, colour, moved } = connection;
  const parts = [
    ...runs.map(drawRun),
    ...ports.map((port) => drawPort(port, layout.labelled)),
    ...bridges.map((bridge) => drawBridge(bridge, layout)),
  ];
  const d = parts.map((part) => part.line).join("");
  const weight = moved ? 1.4 + 2.4 * Math.sqrt(moved / busiest) : moved === 0 ? 1 : 1.8;
  return svg(
    `g.connection.${kind.split(" ")[0]}.${connection.isAside ? "aside" : ""}`,
    { "data-flow": number, style: `--colour:${colour};--weight:${weight}px`, onclick: () => select({ flow: number }) },
    svg("title", `${connection.label}: ${courseOf(connection)}${moved === null ? "" : `, moved ${size(moved)}`}`),
    svg("path.reach", { d }),
    svg("path.wire", { d }),
    parts.map((part) => part.marks),
  );
}

function memoryStrip(device, tile, y) {
  const scale = FACE / tile.limits.memory_bytes;
  return [
    svg("rect.strip", { x: 7, y, width: FACE, height: 9 }),
    tile.regions.map((region) =>
      svg("rect.region", {
        x: 7 + region.address * scale,
        y,
        width: Math.max(0.8, region.size * scale),
        height: 9,
        style: `fill:${regionColour(device, region)}`,
      }),
    ),
  ];
}

function tileFace(device, tile) {
  const capacity = tile.limits.memory_bytes;
  const top = capacity ? 52 : 36;
  const [received, sent] = ["S2MM", "MM2S"].map((direction) => movedBy(tile, direction));
  const brief = (bytes) => size(bytes).replace(/(\.\d)? (.).*/, "$2");
  const fill = capacity ? percent(tile.used, capacity) : "";
  return [
    svg("text.name", { x: 7, y: 18 }, `${tile.at[0]}, ${tile.at[1]}`),
    svg(`text.fill.${tile.fill >= NEARLY_FULL ? "full" : ""}`, { x: 7 + FACE, y: 18 }, fill),
    capacity > 0 && memoryStrip(device, tile, 26),
    resourcesOf(tile).map(([name, used, most], n) =>
      svg(`text.count.${used === most ? "full" : ""}`, { x: 7 + 28 * n, y: top }, name[0] + used),
    ),
    received + sent > 0 && svg("text.count", { x: 7, y: top + 15 }, `↓${brief(received)} ↑${brief(sent)}`),
  ];
}

function drawTile(device, at, { columns, rows }) {
  const [tile, column, row] = [device.tileAt(at), columns[at[0]], rows[at[1]]];
  const label = `${tile.kind} tile ${tile.name}${tile.isUsed ? "" : ", unused"}`;
  return svg(
    `g.tile.${tile.kind}.${tile.isUsed ? "" : "unused"}.${tile.waits ? "waits" : ""}`,
    {
      "data-tile": at,
      transform: `translate(${column.start} ${row.start})`,
      role: "button",
      tabindex: tile === (device.tiles[0] ?? device.tileAt([0, 0])) ? 0 : -1,
      "aria-label": label,
      onclick: () => select({ tile: at }),
      onkeydown: (event) => onTileKey(event, at),
    },
    svg("title", label),
    svg("rect.body", { width: column.size, height: row.size, rx: 6 }),
    tile.isUsed && tileFace(device, tile),
  );
}

function onTileKey(event, at) {
  const step = ARROW_KEYS[event.key];
  if (!step && event.key !== "Enter" && event.key !== " ") return;
  event.preventDefault();
  if (!step) return select({ tile: at });
  const next = document.querySelector(`g[data-tile="${at[0] + step[0]},${at[1] + step[1]}"]`);
  if (!next) return;
  event.currentTarget.setAttribute("tabindex", -1);
  next.setAttribute("tabindex", 0);
  next.focus();
}

/** An arc from a tile that waits to the one that it waits on. Arcs in opposite directions keep apart. */
function drawWait(from, to, isCause, { columns, rows }) {
  const level = from[1] === to[1];
  const rising = level ? from[0] < to[0] : from[1] < to[1];
  const [offCentre, bulge] = [(rising ? 0.08 : 0.3) - (isCause ? 0 : 0.33), (rising ? 42 : 24) + (isCause ? 0 : 22)];
  const anchor = ([col, row], leaving) => {
    const fraction = 0.5 + offCentre * (rising === leaving ? -1 : 1) * (level ? -1 : 1);
    const [column, band] = [columns[col], rows[row]];
    return level
      ? [column.start + fraction * column.size, band.start]
      : [column.start, band.start + fraction * band.size];
  };
  const [start, end] = [anchor(from, true), anchor(to, false)];
  const out = ([x, y], by) => (level ? [x, y - by * 0.6] : [x - by, y]);
  return svg(
    `g.wait.${isCause ? "cause" : ""}`,
    svg("path.wire", { d: `M${start}C${out(start, bulge)} ${out(end, bulge)} ${out(end, 8)}` }),
    arrowhead(...end, +!level, +level, 10),
  );
}

function drawDeadlock({ chain, cycle }, layout) {
  const steps = chain.map((wait, n) => [wait, chain[n + 1] ?? (cycle ? chain.at(-cycle) : wait)]);
  const taken = new Map();
  const badge = (wait) => {
    const n = taken.get(`${wait.tile}`) ?? 0;
    taken.set(`${wait.tile}`, n + 1);
    const [column, row] = [layout.columns[wait.tile[0]], layout.rows[wait.tile[1]]];
    return svg(
      `g.badge.${wait.isCause ? "cause" : ""}`,
      { transform: `translate(${column.start + 10 + 20 * n} ${row.start - 4})` },
      svg("circle", { r: 9 }),
      svg("text", { y: 4 }, wait.step),
    );
  };
  const apart = steps.filter(([wait, on]) => wait.tile && on.tile && `${wait.tile}` !== `${on.tile}`);
  return svg(
    "g.deadlock",
    apart.map(([wait, on]) => drawWait(wait.tile, on.tile, wait.isCause, layout)),
    chain.filter((wait) => wait.tile).map(badge),
  );
}

function diagram(device) {
  const layout = layOut(device, device.deadlock ? 70 : 26);
  const { columns, rows, width, height } = layout;
  const busiest = largest(device.connections.map((connection) => connection.moved ?? 0));
  return svg(
    "svg.array",
    {
      viewBox: `0 0 ${width} ${height}`,
      style: `--width:${width}px;--aspect:${width / height}`,
      role: "group",
      "aria-label": "The array",
    },
    columns.map((column, n) => svg("text.axis", { x: column.start + column.size / 2, y: height - 3 }, n)),
    rows.map((row, n) => svg("text.axis", { x: 8, y: row.start + row.size / 2 + 4 }, n)),
    columns.map((_, col) => rows.map((_, row) => drawTile(device, [col, row], layout))),
    layout.routes.map((route) => drawConnection(route, layout, busiest)),
    device.deadlock && drawDeadlock(device.deadlock, layout),
  );
}

function diagramKey(device) {
  const sample = (kind) =>
    svg("svg", { width: 24, height: 10 }, svg(`g.connection.${kind}`, svg("path.wire", { d: "M1 5H23" })));
  const kinds = [...new Set(device.connections.filter((each) => each.links.length).map((each) => each.kind))];
  return html(
    "div.key",
    Object.values(KINDS).map((kind) => html("span", html(`span.chip.${kind}`), kind)),
    kinds.map((kind) => html("span", sample(kind.split(" ")[0]), kind)),
    html("span", "% memory, L locks, D descriptors, C channels in use"),
    device.wasRun && html("span", "↓ bytes in, ↑ out; wider lines moved more"),
    device.deadlock && html("span.alarm", "→ waits on"),
  );
}

/** Brings some connections and tiles forward. With none, shows all alike. */
function highlight(root, connections, tiles) {
  const flows = new Set(connections.map((connection) => `${connection.number}`));
  const places = new Set(tiles.map(String));
  root.classList.toggle("focused", flows.size + places.size > 0);
  root.classList.toggle("single", flows.size === 1);
  for (const node of root.querySelectorAll("[data-flow], [data-tile]")) {
    node.classList.toggle("lit", flows.has(node.dataset.flow) || places.has(node.dataset.tile));
  }
}

function arrayView(device) {
  const picture = diagram(device);
  const light = ({ connection, tile }) =>
    connection
      ? highlight(
          picture,
          [connection],
          connection.ends.map((end) => end.tile),
        )
      : highlight(picture, tile?.connections ?? [], tile ? [tile.at] : []);
  return withInspector(device, html("section.card.stage", html("div.canvas", picture), diagramKey(device)), light);
}
