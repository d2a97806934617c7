"""Reading, printing and checking the objectFIFO ops."""

import pytest
from support import device_text, error_of, line_with, opt, read

from aiekit.dialects.printer import print_module

TILES = "%shim = aie.tile(0, 0)\n%mem = aie.tile(0, 1)\n%a = aie.tile(0, 2)\n%b = aie.tile(0, 3)\n"
OBJECT = "memref<8xi32>"
FIFO = f"!aie.objectfifo<{OBJECT}>"
VIEW = f"!aie.objectfifosubview<{OBJECT}>"
LAYOUT = "[<size = 2, stride = 1>, <size = 4, stride = 2>]"

EVERYTHING = f"""module {{
  aie.device(npu2) {{
    %shim_noc_tile_0_0 = aie.tile(0, 0)
    %mem_tile_0_1 = aie.tile(0, 1)
    %tile_0_2 = aie.tile(0, 2)
    %tile_0_3 = aie.tile(0, 3)
    aie.objectfifo @in(%shim_noc_tile_0_0, {{%mem_tile_0_1}}, 2 : i32) {{prod_port = #aie.end_port<DMA : 1>, transport = #aie.transport<dma, packet = #aie.packet_info<pkt_id = 3>>}} : {FIFO}
    aie.objectfifo @wide(%mem_tile_0_1 dimensionsToStream {LAYOUT}, {{%tile_0_2, %tile_0_3 dimensionsFromStream {LAYOUT}}}, [2 : i32, 3 : i32, 4 : i32]) {{repeat_count = 2 : i32}} : {FIFO}
    aie.objectfifo @split(%tile_0_3, {{%shim_noc_tile_0_0}}, 1 : i32) : {FIFO} -> !aie.objectfifo<memref<4xi32>> = [dense<5> : {OBJECT}]
    aie.objectfifo @near(%tile_0_2, {{%tile_0_3}}, 2 : i32) {{release_strategy = #aie.release_strategy<cycle_buffers>}} : {FIFO}
    aie.objectfifo.link [@in] -> [@wide]([] [0])
    aie.objectfifo.allocate @near(%tile_0_3)
    %0 = aie.external_buffer : {OBJECT}
    aie.objectfifo.register_external_buffers @in(%shim_noc_tile_0_0, {{%0}}) : ({OBJECT})
    %lock_0_2 = aie.lock(%tile_0_2)
    aie.objectfifo_rearm_binding @again channels() locks(%lock_0_2 : index) {{channel_dirs = array<i32>, channel_indices = array<i32>, lock_inits = array<i32: 2>}}
    %core_0_2 = aie.core(%tile_0_2) {{
      %1 = aie.objectfifo.acquire @wide(Consume, 2) : {VIEW}
      %2 = aie.objectfifo.subview.access %1[1] : {VIEW} -> {OBJECT}
      aie.objectfifo.release @wide(Consume, 1)
      %3:2 = aie.objectfifo.acquire @near(2) : {OBJECT}, {OBJECT}
      aie.objectfifo.release {{assume_queue_space}} @near(2)
      aie.end
    }}
  }}
}}
"""  # noqa: E501


def test_every_form_prints_as_it_was_written():
    assert opt(EVERYTHING).strip() == EVERYTHING.strip()


def test_the_generic_form_reads_back():
    assert opt(print_module(read(EVERYTHING), generic=True)) == opt(EVERYTHING)


def fifo(ends="%a, {%b}", depth="2 : i32", attributes="", tail="", name="f"):
    return f"aie.objectfifo @{name}({ends}, {depth}) {{{attributes}}} : {FIFO} {tail}\n"


def test_a_generic_acquire_may_count_by_its_results():
    acquire = f'%o:2 = "aie.objectfifo.acquire"() <{{objFifo_name = @f, port = 0 : i32}}> : () -> ({OBJECT}, {OBJECT})'
    assert "@f(Produce, 2)" in opt(device_text(f"{TILES}{fifo()}aie.core(%a) {{ {acquire}\naie.end }}"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (fifo(depth="[1, 2, 3]"), "2 depths are needed"),
        (fifo(depth="-1 : i32"), "from 0 to"),
        (fifo("%a, {}"), "needs a consumer"),
        (fifo(f"%shim dimensionsToStream {LAYOUT}, {{%a}}"), "dimensionsToStream"),
        (fifo(f"%a, {{%shim dimensionsFromStream {LAYOUT}}}"), "dimensionsFromStream"),
        (fifo("%shim, {%a}", attributes="repeat_count = 2 : i32"), "repeat_count"),
        (fifo(attributes="repeat_count = 0 : i32"), "from 1 to"),
        (fifo(attributes="iter_count = 2 : i32"), "memory tile"),
        (fifo(attributes="padValue = 1 : i32"), "needs padDimensions"),
        (fifo(attributes="aie_stream = 0 : i32"), "go together"),
        (fifo("%mem, {%a}", attributes="prod_port = #aie.end_port<Core : 0>"), "only a core"),
        (fifo(attributes="aie_stream = 0 : i32, aie_stream_port = 0 : i32, prod_dma_channel = 0 : i32"), "to pin"),
        (fifo(attributes="cons_dma_channels = array<i32: 0, 1>"), "per consumer"),
        (fifo(attributes="prod_port = #aie.end_port<DMA>, prod_dma_channel = 0 : i32"), "give one"),
        (fifo(attributes="transport = #aie.transport<dma, out_of_order = true>"), "'out_of_order'"),
        (fifo(tail=f"= [dense<1> : {OBJECT}]"), "each of the 2 objects"),
        (fifo(depth="1 : i32", tail="= [dense<1> : memref<4xi32>]"), "does not fill"),
        (fifo(tail="-> !aie.objectfifo<memref<3xi32>>"), "does not split"),
    ],
)
def test_a_fifo_that_asks_for_the_impossible_is_refused(line, words):
    text = device_text(TILES + line)
    error = error_of(read, text)
    assert words in error.message
    assert error.location.line == line_with(text, "@f")


JOIN = fifo("%a, {%mem}", name="p") + fifo("%b, {%mem}", name="q")


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (JOIN + "aie.objectfifo.link [@p] -> [@gone]([] [])", "no objectFIFO named @gone"),
        (JOIN + "aie.objectfifo.link [@p] -> [@q]([] [])", "meet at one tile"),
        (JOIN + fifo("%mem, {%shim}") + "aie.objectfifo.link [@p, @q] -> [@f]([0] [])", "needs 2 offsets"),
        (
            JOIN
            + fifo(f"%mem dimensionsToStream {LAYOUT}, {{%shim}}")
            + "aie.objectfifo.link [@p, @q] -> [@f]([0, 4] [])",
            "reaches element 7 of a part that has 4",
        ),
        (fifo(attributes="via_DMA = true") + "aie.objectfifo.allocate @f(%a)", "asked for DMA"),
        (fifo() + "aie.objectfifo.release @f(Produce, 1)", "inside an aie.core"),
        (fifo() + "aie.core(%a) { aie.objectfifo.release @f(Consume, 1) aie.end }", "not a consumer"),
        (fifo() + "aie.core(%a) { aie.objectfifo.release @f(Produce, 0) aie.end }", "at least 1"),
        (fifo("%a, {%a}") + "aie.core(%a) { aie.objectfifo.release @f(1) aie.end }", "both ends"),
        (fifo() + f"aie.core(%a) {{ %o = aie.objectfifo.acquire @f(2) : {OBJECT} aie.end }}", "has 1 results"),
        (fifo() + "aie.core(%a) { %o = aie.objectfifo.acquire @f(1) : memref<i8> aie.end }", "not memref<i8>"),
    ],
)
def test_ops_that_name_a_fifo_must_fit_it(lines, words):
    text = device_text(TILES + lines)
    error = error_of(read, text)
    assert words in error.message
    assert error.location.line == text.count("\n") - 1
