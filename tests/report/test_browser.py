"""The page in headless Chromium. Each page is opened once, with a script that uses it and records what it sees."""

import html
import json
import os
import re
import shutil
import subprocess
from itertools import pairwise

import pytest
from support.report import EXAMPLES, HOSTILE, page_of, whole_array, writes

from aiekit.report import streams

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --window-size=1400,900 --dump-dom"

HARNESS = """<script>{
const seen = { errors: [] };
addEventListener("error", (event) => seen.errors.push(event.message));
const all = (selector) => [...document.querySelectorAll(selector)];
const one = (selector, text = "") => all(selector).find((node) => node.textContent.includes(text));
const texts = (selector) => all(selector).map((node) => node.textContent);
const click = (node) => node.dispatchEvent(new MouseEvent("click", { bubbles: true }));
const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
const enter = (node, value, event) => { node.value = value; node.dispatchEvent(new Event(event)); };
const open = (tab) => click(one("nav button", tab));
try { STEPS } catch (error) { seen.errors.push(error.stack); }
document.body.textContent = JSON.stringify(seen);
}</script>"""

ARRAY_STEPS = """
seen.counts = [all("g.tile").length, all(".array .connection").length];
seen.fits = all("html, .canvas").every((node) => node.scrollWidth <= node.clientWidth);
seen.stretches = all(".array .wire").flatMap((wire, n) =>
  [...wire.getAttribute("d").matchAll(/M([\\d.]+) ([\\d.]+)([VH])([\\d.]+)/g)].map(([, x, y, way, to]) =>
    way === "V" ? [way, +x, +y, +to, n] : [way, +y, +x, +to, n]));
click(one(".connection", "@row3:"));
seen.lit = [texts(".connection.lit title"), all(".tile.lit").length, one("aside h2").textContent];
seen.opacities = [".connection.lit", ".connection:not(.lit)"].map((each) => +getComputedStyle(one(each)).opacity);
press("Escape");
seen.cleared = all(".lit").length;
one(".tile[tabindex='0']").focus();
["ArrowUp", "ArrowUp", "ArrowRight", "Enter"].forEach(press);
seen.tile = [one("aside h2").textContent, texts("aside h3"), location.hash];
seen.backgrounds = [1, 2].map(() => (click(one("#theme")), getComputedStyle(document.body).backgroundColor));
open("Memory");
seen.memories = [all(".maps tbody tr").length, texts(".maps tr.lit button")];
enter(one("#device select"), 1, "change");
open("Commands");
seen.paging = [all(".op").length, one(".notice").textContent];
click(one(".pager button", "Last"));
seen.paging.push(texts(".cut"), texts(".commands td:first-child").at(-1));
enter(one(".tools select"), 1, "change");
seen.short = texts(".commands td:last-child div:not(.source)");
enter(one("input[type=search]"), "no such register", "input");
seen.found = all(".op").length;
open("CERT");
seen.pages = all(".page").length;
"""

DEADLOCK_STEPS = """
seen.verdict = one("#verdict").textContent;
seen.badges = [texts(".badge"), texts(".badge.cause"), all(".wait.cause").length, all(".tile.waits").length];
seen.faded = all(".connection.aside").length;
seen.names = texts(".item .label");
click(all(".item")[2]);
seen.source = one("aside .source code").textContent;
const tabs = ["Array", "Memory", "Commands", "CERT", "Messages", "Simulation"];
seen.images = tabs.map((tab) => (open(tab), all("img").length));
click(one("button", "Commands of the line"));
seen.stuck = [texts(".stuck code"), texts(".op")];
"""


def use(folder, page, steps, fragment=""):
    path = folder / "page.html"
    path.write_text(page.replace("</body>", HARNESS.replace("STEPS", steps) + "</body>"), encoding="utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *FLAGS.split(), *as_root, f"--user-data-dir={folder / 'profile'}", path.as_uri() + fragment]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search(r"<body>(.*})\s*</body>", dom, re.DOTALL)[1]))
    assert seen["errors"] == []
    return seen


@pytest.fixture(scope="module")
def array(tmp_path_factory):
    design = whole_array() + f"aie.device(npu2) @long {{\n{writes(4000)}\n{writes(2, 'short')}\n}}\n"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "MOST_COMMANDS", 100)
        patch.setattr(streams, "FEWEST_COMMANDS", 400)
        page = page_of(design)
    return use(tmp_path_factory.mktemp("array"), page, ARRAY_STEPS, "#view=constructor&tile=99,x&flow=length")


@pytest.fixture(scope="module")
def deadlock(tmp_path_factory):
    design = (EXAMPLES / "deadlock.mlir").read_text().replace("@out", f'@"{HOSTILE}"')
    return use(tmp_path_factory.mktemp("deadlock"), page_of(design, simulate=True), DEADLOCK_STEPS)


def test_a_whole_array_fits_the_window(array):
    assert (array["counts"], array["fits"]) == ([48, 64], True)


def test_no_two_routes_are_drawn_over_each_other(array):
    stretches = sorted((way, across, *sorted(ends), route) for way, across, *ends, route in array["stretches"])
    overlaps = [(a, b) for a, b in pairwise(stretches) if a[:2] == b[:2] and b[2] <= a[3] and a[4] != b[4]]
    assert len(stretches) > 200
    assert overlaps == []


def test_a_click_highlights_a_fifo_and_escape_clears_it(array):
    assert array["lit"] == [["@row3: (2, 1) → 8 ends"], 9, "@row3"]
    assert array["opacities"][0] == 1 > 0.3 > array["opacities"][1]
    assert array["cleared"] == 0


def test_the_keyboard_reaches_a_tile(array):
    title, headings, fragment = array["tile"]
    assert title == "Tile (1, 2) core"
    assert headings[:4] == ["Memory6 KiB of 64 KiB", "Locks6 of 16", "Descriptors6 of 16", "Channels3 of 4"]
    assert "tile=1%2C2" in fragment
    assert array["memories"] == [48, ["(1, 2)"]]


def test_the_theme_switches(array):
    assert sorted(array["backgrounds"]) == ["rgb(14, 18, 23)", "rgb(243, 245, 248)"]


def test_a_long_stream_is_paged_and_its_cut_is_stated(array):
    shown, notice, cuts, last = array["paging"]
    assert (shown, cuts, last) == (200, ["Commands 300 to 3,899 are left out."], "3999")
    assert "leaves out 3,600 commands" in notice


def test_another_sequence_can_be_chosen_and_searched(array):
    assert array["short"] == ["tile (0, 2) Lock0_value Lock_value=3"] * 2
    assert (array["found"], array["pages"]) == (0, 1)


def test_a_deadlock_is_drawn_and_leads_to_its_command(deadlock):
    assert "deadlock: the sequence waits" in deadlock["verdict"]
    assert deadlock["badges"] == [["2", "3", "4", "5"], ["4", "5"], 2, 3]
    assert deadlock["faded"] == 0
    assert deadlock["stuck"] == [[f'aiex.npu.dma_wait {{symbol = @"{HOSTILE}"}}'], ["sync"]]


def test_names_and_source_lines_stay_text(deadlock):
    assert deadlock["names"][:3] == ["@data", "@side", f"@{HOSTILE}"]
    assert HOSTILE in deadlock["source"]
    assert deadlock["images"] == [0] * 6
