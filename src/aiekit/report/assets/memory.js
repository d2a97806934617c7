// Every tile's memory map and resources, side by side.

function memoryBar(device, tile) {
  const { memory_bytes: capacity, banks } = tile.limits;
  const region = (each) => {
    const [left, width] = [each.address, each.size].map((bytes) => (100 * bytes) / capacity);
    return html(
      "span.region",
      {
        "data-flow": device.named.get(each.owner)?.number,
        style: `left:${left}%;width:${width}%;--colour:${regionColour(device, each)}`,
        title: `${regionName(each)}: ${grouped(each.size)} bytes at ${hex(each.address)}`,
      },
      width > 9 && regionName(each),
    );
  };
  return html("div.map", { style: `--banks:${banks}` }, tile.regions.map(region));
}

function memoryRow(device, tile) {
  const capacity = tile.limits.memory_bytes;
  const figure = (isFull, ...text) => html(`td.number.${isFull ? "full" : ""}`, text);
  return html(
    "tr",
    { "data-tile": tile.at, onclick: () => select({ tile: tile.at }) },
    html("td.tight", html("button.link", { type: "button" }, tile.name), " ", html("span.quiet", tile.kind)),
    html("td.wide", capacity > 0 && memoryBar(device, tile)),
    figure(tile.fill >= NEARLY_FULL, capacity > 0 && percent(tile.used, capacity)),
    figure(false, capacity > 0 && size(largest(tile.gaps.map((gap) => gap.size)))),
    resourcesOf(tile).map(([, used, most]) => figure(used === most, used, html("span.quiet", `/${most}`))),
  );
}

function memoryView(device) {
  const orders = { "Fullest first": (a, b) => b.fill - a.fill, "By position": () => 0 };
  const headings = [
    "Tile",
    "Memory by address, with banks marked",
    ">Used",
    ">Largest gap",
    ">Locks",
    ">Descriptors",
    ">Channels",
  ];
  const body = html("div.scroll.maps");
  const light = ({ connection, tile }) =>
    highlight(body, connection ? [connection] : [], tile && !connection ? [tile.at] : []);
  const sort = (n) => {
    const tiles = [...device.tiles].sort(Object.values(orders)[n]);
    show(
      body,
      tiles.length
        ? table(
            headings,
            tiles.map((tile) => memoryRow(device, tile)),
          )
        : html("p.quiet", "No tile is in use."),
    );
    light(selectionOf(device));
  };
  sort(0);
  const title = html("div.title", html("h2", "Memory and resources"), chooser("Order", Object.keys(orders), 0, sort));
  return withInspector(device, card("", title, body), light);
}
