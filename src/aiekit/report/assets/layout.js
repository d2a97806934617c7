// Where things go. Routes run in gutters: one to the right of each column, and one below each row.
// A straight stretch of a route is a run. Each run gets a track of its gutter that no other uses at the same place,
// and a gutter is as wide as its tracks need.

const TRACK = 6.5;
const WIDEST_GUTTER = 150;
const PORT = 14;
const MOST_LABELLED_COLUMNS = 4;

/** A connection's runs, and the run that passes each tile in each direction. */
function runsOf(connection) {
  const runs = [];
  const passing = new Map();
  const runAt = (vertical, at) => {
    if (!passing.has(`${vertical}${at}`)) {
      const along = at[+vertical];
      runs.push({ vertical, gutter: at[+!vertical], first: along, last: along, stops: [] });
      passing.set(`${vertical}${at}`, runs.at(-1));
    }
    return passing.get(`${vertical}${at}`);
  };
  const order = (a, b) => a[0] - b[0] || a[1] - b[1];
  const links = connection.links.map((link) => [...link].sort(order)).sort((a, b) => order(a[0], b[0]));
  for (const [low, high] of links) {
    const vertical = low[0] === high[0];
    const run = runAt(vertical, low);
    run.last = high[+vertical];
    passing.set(`${vertical}${high}`, run);
  }
  return { runs, runAt, passes: (vertical, at) => passing.has(`${vertical}${at}`) };
}

/** Joins the runs to each other and to the ends. A stop's rank orders it along its run before there are sizes. */
function planRoute(connection, labelled, addPort) {
  const { runs, runAt, passes } = runsOf(connection);
  const ports = connection.ends.map((end, n) => {
    const vertical = labelled || passes(true, end.tile) || !passes(false, end.tile);
    const run = runAt(vertical, end.tile);
    const along = end.tile[+vertical];
    const lean = Math.sign(run.last - along) - Math.sign(along - run.first) - (vertical && passes(false, end.tile));
    const port = addPort({ connection, run, tile: end.tile, right: vertical, lean, isSource: n === 0 });
    run.stops.push({ rank: along + 0.2 * Math.sign(lean), port });
    return port;
  });
  for (const at of new Map(connection.links.flat().map((at) => [`${at}`, at])).values()) {
    if (passes(true, at) && passes(false, at)) {
      const [upright, level] = [runAt(true, at), runAt(false, at)];
      upright.stops.push({ rank: at[1] - 0.5, crossing: level });
      level.stops.push({ rank: at[0] + 0.5, crossing: upright });
    }
  }
  return { connection, runs, ports, bridges: [] };
}

/** Shared memory and cascades go straight across a gutter. */
function planBridges(connection, addPort) {
  const bridges = connection.links.map(([from, to]) => {
    const right = from[1] === to[1];
    const forward = right ? from[0] < to[0] : from[1] > to[1];
    const port = addPort({ connection, tile: forward ? from : to, right, lean: right ? 0 : -2 });
    return { port, forward, far: forward ? to : from };
  });
  return { connection, runs: [], ports: [], bridges };
}

/** Short runs take the tracks nearest to the tiles. Gives the number of tracks. */
function assignTracks(runs) {
  const spans = runs.map((run) => {
    const ranks = run.stops.map((stop) => stop.rank);
    return { run, low: Math.min(...ranks), high: Math.max(...ranks) };
  });
  const tracks = [];
  for (const span of spans.sort((a, b) => a.high - a.low - (b.high - b.low))) {
    const free = tracks.findIndex((track) => track.every((other) => other.high < span.low || span.high < other.low));
    span.run.track = free < 0 ? tracks.push([]) - 1 : free;
    tracks[span.run.track].push(span);
  }
  return tracks.length;
}

/** Lays columns or rows one after another, each followed by its gutter, and gives every run its place across. */
function layBands(order, start, thickness, runsIn, leastGutter) {
  const bands = [];
  for (const n of order) {
    const runs = runsIn(n);
    const tracks = assignTracks(runs);
    const pitch = Math.min(TRACK, WIDEST_GUTTER / tracks);
    bands[n] = { start, size: thickness(n), end: start + thickness(n) };
    for (const run of runs) run.across = bands[n].end + 15 + run.track * pitch;
    start = bands[n].end + Math.max(leastGutter(n), tracks && 26 + (tracks - 1) * pitch);
  }
  return [bands, start];
}

function placePorts(ports, column, row, labelled) {
  const [{ right }] = ports;
  // Routes that leave the same way nest, and so do not cross.
  const nesting = ({ lean, run }) => Math.sign(lean) * (run?.track ?? 0);
  ports.sort((a, b) => (right ? b.lean - a.lean || nesting(a) - nesting(b) : a.lean - b.lean));
  ports.forEach((port, n) => {
    const fraction = (n + (labelled && !right ? 0.3 : 0.5)) / ports.length;
    port.x = right ? column.end : column.start + 6 + fraction * (column.size - 12);
    port.y = right ? row.start + 4 + fraction * (row.size - 8) : row.end;
    port.room = column.size / ports.length;
  });
}

function layOut(device, margin) {
  const used = [0, 1].map((axis) => new Set(device.tiles.map((tile) => tile.at[axis])));
  const labelled = used[0].size <= MOST_LABELLED_COLUMNS;
  const edges = new Map();
  const addPort = (port) => {
    const key = `${port.tile} ${port.right}`;
    edges.set(key, [...(edges.get(key) ?? []), port]);
    return port;
  };
  // Every shim tile has a control route for its tokens, which goes nowhere on the array.
  const drawn = device.connections.filter((each) => each.kind !== "control" || each.links.length);
  const routes = drawn.map((each) => (each.isRouted ? planRoute(each, labelled, addPort) : planBridges(each, addPort)));
  const runs = routes.flatMap((route) => route.runs);
  const bridges = routes.flatMap((route) => route.bridges.map((bridge) => bridge.port));
  const runsIn = (vertical) => (n) => runs.filter((run) => run.vertical === vertical && run.gutter === n);
  const leastGutter = (right) => (n) =>
    bridges.some((p) => p.right === right && p.tile[+!right] === n) ? 34 : right ? 10 : 20;
  const portsInRow = (row) =>
    largest([...edges.values()].map((ports) => (ports[0].right && ports[0].tile[1] === row ? ports.length : 0)));
  const face = (row) => (device.rows[row].memory_bytes ? 62 : 46) + (device.wasRun ? 15 : 0);
  const height = (row) => (used[1].has(row) ? Math.max(face(row), 8 + portsInRow(row) * (labelled ? PORT : 9)) : 26);
  const width = (col) => (used[0].has(col) ? (labelled ? 196 : 92) : 20);
  const [columns, right] = layBands(Array(device.columns).keys(), margin, width, runsIn(true), leastGutter(true));
  const [rows, bottom] = layBands([...device.rows.keys()].reverse(), 26, height, runsIn(false), leastGutter(false));
  for (const ports of edges.values()) placePorts(ports, columns[ports[0].tile[0]], rows[ports[0].tile[1]], labelled);
  return { routes, columns, rows, labelled, width: right, height: bottom + 16 };
}
