// The data comes as compact lists. Here a device's lists get their names, and what follows from them is worked out.

const DATA = JSON.parse(document.getElementById("data").textContent);
const COLOURS = 9;
const NEARLY_FULL = 0.9;
const KINDS = { CoreTile: "core", MemTile: "memory", ShimNOCTile: "shim" };

const tileName = ([col, row]) => `(${col}, ${row})`;
const records = (lists, fields) =>
  lists.map((list) => Object.fromEntries(fields.split(" ").map((field, n) => [field, list[n]])));

/** The stretches of a memory that no region covers. */
function gapsIn(regions, capacity) {
  const gaps = [];
  let cursor = 0;
  for (const { address, size } of [...regions, { address: capacity, size: 0 }]) {
    if (address > cursor) gaps.push({ address: cursor, size: address - cursor, free: true });
    cursor = Math.max(cursor, address + size);
  }
  return gaps;
}

function readTile([at, core, regions, locks, descriptors, channels], limits) {
  const tile = {
    at,
    name: tileName(at),
    kind: KINDS[limits.kind],
    limits,
    core,
    regions: records(regions, "address size name owner type place"),
    locks: records(locks, "number name owner initial place"),
    descriptors: records(descriptors, "number channel buffer size following place"),
    channels: records(channels, "name carries moved place"),
    connections: [],
  };
  tile.gaps = gapsIn(tile.regions, limits.memory_bytes);
  tile.used = limits.memory_bytes - sum(tile.gaps.map((gap) => gap.size));
  tile.fill = tile.used / (limits.memory_bytes || 1);
  return tile;
}

/** Each connection has its own colour if there are enough. Otherwise names that differ only in digits share. */
function colour(connections) {
  const family = (each) => (connections.length > COLOURS && each.name ? each.name.replace(/\d+/g, "") : each);
  const families = new Map([...new Set(connections.map(family))].map((each, n) => [each, n]));
  for (const each of connections) each.colour = `var(--hue${families.get(family(each)) % COLOURS})`;
}

const channelAt = (device, end) => device.tileAt(end.tile).channels.find((each) => each.name === end.port);

/** A channel that several connections share does not say how much each of them moved. */
function measure(device) {
  const key = (end) => `${end.tile} ${end.port}`;
  const users = new Map();
  for (const { ends } of device.connections) {
    for (const end of ends) users.set(key(end), (users.get(key(end)) ?? 0) + 1);
  }
  for (const connection of device.connections) {
    const own = connection.ends.find((end) => /^(MM2S|S2MM)/.test(end.port) && users.get(key(end)) === 1);
    if (own) connection.moved = channelAt(device, own)?.moved ?? 0;
  }
}

/** A flow with no name goes by its packet id, or by the buffer that it fills. */
function labelOf(device, { name, kind, facts, dests }) {
  const id = facts["Packet id"];
  if (id) return name ? `${name} #${id}` : `${kind} #${id}`;
  const buffer = channelAt(device, dests[0])?.carries;
  return name || (buffer ? `to ${buffer}` : kind);
}

function readConnections(device, lists) {
  const connections = records(lists, "name kind source dests links facts place");
  connections.forEach((connection, number) => {
    const [source, ...dests] = records([connection.source, ...connection.dests], "tile port way");
    Object.assign(connection, { number, source, dests, ends: [source, ...dests], moved: null, colour: "var(--faint)" });
    connection.label = labelOf(device, connection);
    connection.isRouted = !["shared memory", "cascade"].includes(connection.kind);
    for (const tile of new Set(connection.ends.map((end) => device.tileAt(end.tile))))
      tile.connections.push(connection);
  });
  colour(connections.filter((connection) => connection.kind !== "control"));
  return connections;
}

/** Marks the tiles that wait, and the connections that have no part in it. */
function setAside(device) {
  const waits = device.deadlock.waits.filter((wait) => wait.tile);
  for (const wait of waits) device.tileAt(wait.tile).waits = true;
  const key = ({ tile }, stream) => `${tile} ${stream}`;
  const channels = new Set(waits.filter((wait) => wait.kind === "channel").map((wait) => key(wait, wait.stream)));
  const channelWaits = (end) => channels.has(key(end, channelAt(device, end)?.carries));
  const tileWaits = (end) => device.tileAt(end.tile).waits;
  for (const each of device.connections) {
    each.isAside = !(each.isRouted ? each.ends.some(channelWaits) : each.ends.every(tileWaits));
  }
}

function readDevice(raw) {
  const tiles = new Map(raw.tiles.map((list) => [`${list[0]}`, readTile(list, raw.rows[list[0][1]])]));
  const tileAt = (at) => {
    if (!tiles.has(`${at}`)) tiles.set(`${at}`, readTile([at, null, [], [], [], []], raw.rows[at[1]]));
    return tiles.get(`${at}`);
  };
  const device = { ...raw, tileAt, wasRun: !!DATA.run?.devices.includes(raw.name) };
  device.connections = readConnections(device, raw.connections);
  device.named = new Map(device.connections.filter((each) => each.name).map((each) => [each.name, each]));
  device.deadlock = DATA.run?.devices.at(-1) === raw.name ? DEADLOCK : null;
  if (device.deadlock) setAside(device);
  // A route for control alone does not make a tile part of the design.
  const isUsed = (tile) =>
    tile.core !== null ||
    tile.waits ||
    [tile.regions, tile.locks, tile.descriptors, tile.channels].some((list) => list.length) ||
    tile.connections.some((each) => each.kind !== "control");
  device.tiles = [...tiles.values()].filter(isUsed).sort((a, b) => a.at[0] - b.at[0] || a.at[1] - b.at[1]);
  for (const tile of device.tiles) tile.isUsed = true;
  if (device.wasRun) measure(device);
  return device;
}

function readDeadlock({ waits: lists, chain: numbers, cycle }) {
  const waits = records(lists, "actor kind tile stream reason on place");
  const chain = numbers.map((number) => waits[number]);
  chain.forEach((wait, step) => {
    wait.step = step + 1;
    wait.isCause = step >= chain.length - (cycle || 1);
  });
  return { waits, chain, cycle };
}

const DEADLOCK = DATA.run?.deadlock && readDeadlock(DATA.run.deadlock);

const regionName = (region) => (region.free ? "free" : region.name || "stack");
const regionColour = (device, region) =>
  region.name ? (device.named.get(region.owner)?.colour ?? "var(--buffer)") : "var(--stack)";
const movedBy = (tile, direction) =>
  sum(tile.channels.filter((each) => each.name.startsWith(direction)).map((each) => each.moved ?? 0));
const resourcesOf = ({ locks, descriptors, channels, limits }) => [
  ["Locks", locks.length, limits.locks],
  ["Descriptors", descriptors.length, limits.descriptors],
  ["Channels", channels.length, 2 * limits.channels],
];
