// How a simulation ended, and the compiler's messages.

const TRAFFIC = records(DATA.run?.traffic ?? [], "tile channel name bytes transfers");

function verdict() {
  const [failure] = DATA.run.errors;
  if (failure) {
    const more = link("Details", { view: "simulation" });
    return html("p.verdict.failed", html("strong", "The run failed"), html("span", failure[1]), more);
  }
  const moved = size(sum(TRAFFIC.filter((each) => each.channel.startsWith("MM2S")).map((each) => each.bytes)));
  return html("p.verdict", html("strong", "The run finished"), html("span", `DMA channels sent ${moved}`));
}

function trafficTable(device) {
  if (!TRAFFIC.length) return html("p.quiet", "No DMA channel moved any data.");
  const most = largest(TRAFFIC.map((each) => each.bytes));
  const row = ({ tile, channel, name, bytes, transfers }) => [
    tileLink(tile),
    channel,
    flowLink(device, name),
    grouped(transfers),
    grouped(bytes),
    meter(bytes, most),
  ];
  const headings = ["Tile", "Channel", "Carries", ">Transfers", ">Bytes", ""];
  return paged(TRAFFIC, (some) => html("div.scroll", table(headings, some.map(row))));
}

/** A link to the commands of a line, in a stream of the device that the run started on if that has any. */
function commandsOf(place) {
  const first = DATA.opening.device ?? DATA.run.devices[0];
  for (const { name, streams } of [...DATA.devices.filter((each) => each.name === first), ...DATA.devices]) {
    const stream = place !== null && streams.find(({ rows }) => rows?.some(([, , , at]) => at === place));
    const there = stream && { view: "commands", device: name, stream: streamName(stream), find: DATA.places[place][0] };
    if (there) return link("Commands of the line that waits", { ...there, tile: null, flow: null });
  }
}

function deadlockCards() {
  const others = DEADLOCK.waits.filter((wait) => !wait.step);
  return [
    card("Who waits on whom", deadlockStory(DEADLOCK), html("p", commandsOf(DEADLOCK.chain[0].place))),
    others.length > 0 &&
      card(
        "Also stuck",
        paged(others, (some) => html("div", some.map(waitItem))),
      ),
  ];
}

function simulationView(device) {
  const { errors } = DATA.run;
  const failure = DEADLOCK ? deadlockCards() : errors.length > 0 && card("What went wrong", errors.map(remark));
  return { node: html("div.stack", failure, card("Traffic", trafficTable(device))) };
}

const messagesView = () => ({
  node: card(
    "Messages",
    paged(DATA.messages, (some) => html("div", some.map(remark))),
  ),
});
