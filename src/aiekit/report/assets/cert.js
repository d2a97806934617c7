// How full each page of a CERT program is.

function pageRun([controller, section, lists]) {
  const pages = records(lists, "code data jobs instructions place");
  pages.forEach((page, number) => Object.assign(page, { number, bytes: page.code + page.data }));
  const share = (bytes) => `${(100 * bytes) / DATA.pageBytes}%`;
  const bar = (page) =>
    html(
      "span.page",
      { title: `page ${page.number}: ${grouped(page.code)} bytes of code, ${grouped(page.data)} of data` },
      html("span.data", { style: `height:${share(page.data)}` }),
      html("span.code", { style: `height:${share(page.code)}` }),
    );
  const row = (page) => [
    page.number,
    percent(page.bytes, DATA.pageBytes),
    ...[page.code, page.data, page.jobs, page.instructions].map(grouped),
    quotation(page.place),
  ];
  const headings = [">Page", ">Fill", ">Code bytes", ">Data bytes", ">Jobs", ">Instructions", "Starts with"];
  const listing = () => paged(pages, (some) => html("div.scroll", table(headings, some.map(row))));
  const details = html(
    "details",
    { open: section === null && pages.length <= 16 ? "" : null },
    html("summary", "Page by page"),
  );
  if (details.open) details.append(listing());
  else details.addEventListener("toggle", () => details.append(listing()), { once: true });
  const fill = percent(sum(pages.map((page) => page.bytes)), pages.length * DATA.pageBytes);
  return html(
    `section.run.${section === null ? "main" : ""}`,
    part(
      `Controller ${controller}, ${section === null ? "main code" : `section ${section}`}`,
      `${counted(pages.length, "page")}, ${fill} full`,
      html("div.pages", { role: "img", "aria-label": `${fill} full` }, pages.map(bar)),
      details,
    ),
  );
}

function certView(device) {
  const [program, choice] = chosenPart(device.programs);
  if (!program.runs && !program.errors) {
    const notice = "The device has too many sequences to show them all. Choose this one with --sequence-name.";
    return { node: card("", html("div.tools", choice), html("p.notice", notice)) };
  }
  if (program.errors) {
    return {
      node: card("", html("div.tools", choice, "There is no CERT program for this."), program.errors.map(remark)),
    };
  }
  const runs = program.runs.filter(([, , pages]) => pages.length);
  const total = html(
    "span.quiet",
    `${counted(sum(runs.map(([, , pages]) => pages.length)), "page")} of ${size(DATA.pageBytes)}`,
  );
  const key = [html("span", swatch("var(--hue0)"), "code"), html("span", swatch("var(--hue2)"), "data")];
  return { node: card("", html("div.tools", choice, total, key), html("div.runs", runs.map(pageRun))) };
}
