// A command stream, decoded, under the source lines that it comes from.

const streamName = ({ sequence }) => (sequence === null ? "configuration" : `@${sequence}`);

/** The sequence that the state names, or else the first, with a control to choose another. */
function chosenPart(parts) {
  const n = Math.max(
    0,
    parts.findIndex((each) => streamName(each) === state.stream),
  );
  const choose = (other) => go({ stream: streamName(parts[other]) });
  return [parts[n], chooser("Stream", parts.map(streamName), n, choose)];
}

/** `line 12` finds the commands of that line. Other text may be anywhere in a command or its line. */
function commandFilter(find) {
  const wanted = find.trim().toLowerCase();
  const place = (at) => DATA.places[at] ?? ["", ""];
  if (/^line \d+$/.test(wanted)) return ([, , , at]) => place(at)[0] === wanted;
  const found = DATA.texts.map((text) => text.toLowerCase().includes(wanted));
  return ([, , meaning, at]) =>
    DATA.meanings[meaning].some((n) => found[n]) || place(at)[1].toLowerCase().includes(wanted);
}

/** The ranges of commands that the page does not hold, by the number of the command after each. */
function cutsOf({ rows }) {
  const cuts = rows.map(([number], n) => [number, n ? rows[n - 1][0] + 1 : 0]);
  return new Map(cuts.filter(([number, expected]) => number > expected));
}

function explained(line) {
  const [, subject, rest] = line.match(/^(tile \(.*?): (.*)$/s) ?? [];
  return html("div", subject ? [html("span.subject", subject), " ", rest] : line);
}

function commandTable(rows, cuts) {
  const stuck = new Set(DEADLOCK?.waits.filter((wait) => wait.kind === "sequence").map((wait) => wait.place));
  const across = (kind, ...content) => html(`tr.${kind}`, html("td", { colspan: 5 }, content));
  const lines = rows.flatMap(([number, offset, meaning, place], n) => {
    const [name, operands, ...explanation] = DATA.meanings[meaning].map((text) => DATA.texts[text]);
    const opens = place !== null && (n === 0 || rows[n - 1][3] !== place);
    return [
      cuts.has(number) &&
        across("cut", `Commands ${grouped(cuts.get(number))} to ${grouped(number - 1)} are left out.`),
      opens && across(stuck.has(place) ? "quoted.stuck" : "quoted", quotation(place)),
      [
        html("span.quiet", number),
        html("span.quiet", hex(offset)),
        html(`span.op.${name}`, name),
        operands,
        explanation.map(explained),
      ],
    ];
  });
  return html("div.scroll.commands", table([">#", ">Byte", "Operation", "Operands", "Effect"], lines.filter(Boolean)));
}

function commandsView(device) {
  if (!device.streams.length) return { node: card("Commands", html("p.quiet", "This device has no command stream.")) };
  const [stream, choice] = chosenPart(device.streams);
  if (stream.errors) return { node: card("", html("div.tools", choice), stream.errors.map(remark)) };
  const [body, tally, cuts] = [html("div"), html("span.quiet", { role: "status" }), cutsOf(stream)];
  const oninput = (event) => go({ find: event.target.value }, { replace: true });
  const search = html("input", {
    type: "search",
    "aria-label": "Find",
    placeholder: "Find a register, tile (0, 2), line 12, …",
    oninput,
  });
  const update = () => {
    search.value = state.find ?? "";
    const rows = state.find ? stream.rows.filter(commandFilter(state.find)) : stream.rows;
    show(
      tally,
      state.find && `${grouped(rows.length)} found among `,
      `${counted(stream.count, "command")}, ${size(stream.bytes)}`,
    );
    show(
      body,
      paged(rows, (some) => commandTable(some, cuts)),
    );
  };
  const cut = stream.count - stream.rows.length;
  const notice = `This page leaves out ${counted(cut, "command")} from the middle of the stream.`;
  const more = [" ", html("code", "aiekit disasm"), " lists a whole binary."];
  return {
    node: card("", html("div.tools", choice, search, tally), cut > 0 && html("p.notice", notice, more), body),
    update,
  };
}
