"""Lock ids, descriptor ids and link files."""

from hypothesis import given
from hypothesis import strategies as st
from support import device_text, error_of, line_with, lowered, opt

from aiekit.array.descriptors import static_descriptors
from aiekit.diagnostics import collect_warnings
from aiekit.dialects.aie.dma_bd import DMABDOp
from aiekit.dialects.aie.memory import LockOp
from aiekit.dialects.base import walk


def locks(ids):
    lines = (f"%l{n} = aie.lock(%t{'' if id_ is None else f', {id_}'})" for n, id_ in enumerate(ids))
    return device_text("\n".join(["%t = aie.tile(0, 2)", *lines]))


def lock_ids(text):
    return [op.lock_id for op in walk(lowered(text, "aie-assign-lock-ids")) if isinstance(op, LockOp)]


def test_locks_take_the_lowest_free_ids():
    assert lock_ids(locks([None, 0, None, 2, None])) == [1, 0, 3, 2, 4]


def test_two_ops_for_one_tile_share_its_locks():
    body = "%a = aie.tile(0, 2)\n%b = aie.tile(0, 2)\n%x = aie.lock(%a)\n%y = aie.lock(%b)"
    assert lock_ids(device_text(body)) == [0, 1]


def test_a_lock_id_has_one_owner():
    error = error_of(lock_ids, locks([3, 3]))
    assert (error.location.line, error.notes[0].location.line) == (3, 2)


def test_running_out_of_locks_lists_their_holders():
    error = error_of(lock_ids, locks([None] * 17))
    assert error.location.line == 18
    assert [note.message for note in error.notes] == [f"lock {n} is lock %l{n}" for n in range(16)]


def engine(chains, ring=True, pinned=None):
    """A memory tile's DMA with a chain of the given length on each (direction, channel)."""
    lines = ["aie.memtile_dma(%t) {"]
    for index, ((direction, channel), length) in enumerate(chains.items()):
        lines.append(f"aie.dma_start({direction}, {channel}, ^c{index}_0, ^after{index})")
        for n in range(length):
            following = f"c{index}_{(n + 1) % length}" if ring or n + 1 < length else "end"
            bd_id = (pinned or {}).get((index, n))
            attributes = "" if bd_id is None else f"{{bd_id = {bd_id} : i32}}"
            lines.append(f"^c{index}_{n}: aie.dma_bd(%b : memref<8xi32>) {attributes} aie.next_bd ^{following}")
        lines.append(f"^after{index}:")
    return "\n".join([*lines, "aie.next_bd ^end", "^end: aie.end }"])


def with_engines(*engines):
    return device_text("\n".join(["%t = aie.tile(0, 1)", "%b = aie.buffer(%t) : memref<8xi32>", *engines]))


def descriptor_ids(text):
    ops = (op for op in walk(lowered(text, "aie-assign-bd-ids")) if isinstance(op, DMABDOp))
    return [(op.integer("bd_id"), op.optional_integer("next_bd_id")) for op in ops]


def test_odd_memory_tile_channels_use_the_upper_descriptors():
    text = with_engines(engine({("S2MM", 0): 2, ("S2MM", 1): 2, ("MM2S", 2): 1}))
    assert descriptor_ids(text) == [(0, 1), (1, 0), (24, 25), (25, 24), (2, 2)]


def test_a_chain_that_ends_has_no_next_id_and_pinned_ids_are_skipped():
    text = with_engines(engine({("S2MM", 0): 3}, ring=False, pinned={(0, 1): 0}))
    assert descriptor_ids(text) == [(1, 0), (0, 2), (2, None)]


def test_all_of_a_tiles_engines_share_one_table():
    text = with_engines(engine({("S2MM", 0): 1}), engine({("MM2S", 0): 1}))
    assert descriptor_ids(text) == [(0, 0), (1, 1)]
    device = lowered(text, "aie-assign-bd-ids").body.block.first_op
    assert {tile: list(held) for tile, held in static_descriptors(device).items()} == {(0, 1): [0, 1]}


def test_a_descriptor_id_has_one_owner():
    text = with_engines(engine({("S2MM", 0): 2}, pinned={(0, 0): 5, (0, 1): 5}))
    assert error_of(descriptor_ids, text).location.line == line_with(text, "^c0_1:")


def test_running_out_of_descriptors_lists_the_channels_that_hold_them():
    text = with_engines(engine({("S2MM", 0): 22, ("MM2S", 2): 3, ("MM2S", 1): 1}))
    error = error_of(descriptor_ids, text)
    assert error.location.line == line_with(text, "^c1_2:")
    assert [note.message[:14] for note in error.notes] == ["S2MM channel 0", "MM2S channel 2"]


@given(st.dictionaries(st.tuples(st.sampled_from(["S2MM", "MM2S"]), st.integers(0, 5)), st.integers(1, 4), min_size=1))
def test_ids_are_distinct_and_each_ring_stays_in_its_channels_half(chains):
    ids = descriptor_ids(with_engines(engine(chains)))
    assert len(dict(ids)) == len(ids)
    for (_, channel), length in chains.items():
        ring, ids = ids[:length], ids[length:]
        assert {own // 24 for own, _ in ring} == {channel % 2}
        assert [following for _, following in ring] == [own for own, _ in ring[1:] + ring[:1]]


KERNELS = """%a = aie.tile(0, 2)
    %b = aie.tile(0, 3)
    func.func private @scale() attributes {{link_with = "math.o"}}
    func.func private @inlined() attributes {{link_with = "{}", link_with_mode = "merge"}}
    func.func private @idle() attributes {{link_with = "idle.o"}}
    func.func @wrapper() {{
      func.call @scale() : () -> ()
      return
    }}
    aie.core(%a) {{
      func.call @wrapper() : () -> ()
      aie.end
    }} {{link_with = "old.o"}}
    aie.core(%b) {{
      func.call @inlined() : () -> ()
      aie.end
    }}"""


def test_a_core_links_what_it_calls_even_through_a_wrapper():
    with collect_warnings() as warnings:
        text = opt(device_text(KERNELS.format("small.ll")), "aie-assign-core-link-files")
    assert '} {link_files = ["old.o", "math.o"]}' in text
    assert '} {link_merge_files = ["small.ll"]}' in text
    assert [warning.location.line for warning in warnings] == [10, 5]


def test_a_file_is_merged_or_linked_by_all_cores_alike():
    with collect_warnings():
        error = error_of(opt, device_text(KERNELS.format("math.o")), "aie-assign-core-link-files")
    assert (error.location.line, error.notes[0].location.line) == (14, 10)
