import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import error_of

from aiekit.hardware import registers
from aiekit.hardware.descriptors import Descriptor, decode_descriptor, descriptor_limits, encode_descriptor
from aiekit.hardware.devices import device_named
from aiekit.hardware.kinds import Architecture, Bundle, Direction, Port, TileKind

CORE, MEMORY, SHIM = KINDS = (TileKind.CoreTile, TileKind.MemTile, TileKind.ShimNOCTile)


@pytest.mark.parametrize("architecture", [Architecture.AIE2, Architecture.AIE2p])
@pytest.mark.parametrize("kind", KINDS)
def test_fields_do_not_overlap_and_hold_the_reset_value(architecture, kind):
    for register in registers.registers_by_offset(architecture, kind).values():
        used = 0
        for field in register.fields.values():
            assert not used & field.mask, register.name
            used |= field.mask
        assert used < 1 << 32 and not register.reset & ~used, register.name


@pytest.mark.parametrize(
    ("register", "name", "offset"),
    [
        (registers.lock_value(MEMORY, 63), "Lock63_value", 0xC03F0),
        (registers.channel_control(CORE, Direction.MM2S, 1), "DMA_MM2S_1_Ctrl", 0x1DE18),
        (registers.channel_queue(SHIM, Direction.MM2S, 0), "DMA_MM2S_0_Task_Queue", 0x1D214),
        (registers.channel_status(MEMORY, Direction.MM2S, 5), "DMA_MM2S_Status_5", 0xA0694),
        (registers.switch_outputs(CORE)[Port(Bundle.North, 5)], "Stream_Switch_Master_Config_North5", 0x3F048),
        (registers.switch_inputs(CORE)[Port(Bundle.Trace, 1)].rules[3], "Stream_Switch_Slave_Mem_Trace_Slot3", 0x3F38C),
    ],
)
def test_registers_are_found_by_purpose(register, name, offset):
    assert (register.name, register.offset) == (name, offset)


def test_a_name_is_looked_up_in_one_module_and_one_architecture():
    named = registers.register_named
    assert named(Architecture.AIE2, CORE, "trace_control0").offset == 0x340D0
    assert named(Architecture.AIE2, CORE, "Trace_Control0", memory_module=True).offset == 0x140D0
    assert named(Architecture.AIE2, MEMORY, "DMA_MM2S_0_Constant_Pad_Value") is None
    assert named(Architecture.AIE2p, MEMORY, "DMA_MM2S_0_Constant_Pad_Value").offset == 0xA06E0


@pytest.mark.parametrize("value", [-1, 256])
def test_a_field_refuses_a_value_that_it_cannot_hold(value):
    queue = registers.channel_queue(SHIM, Direction.S2MM, 0)
    assert "Repeat_Count holds 0 to 255" in error_of(queue.pack, Repeat_Count=value).message


@pytest.mark.parametrize("kind", KINDS)
def test_descriptor_limits_agree_with_the_device_tables(kind):
    largest, limits = descriptor_limits(kind), device_named("npu2").kind_limits[kind]
    assert largest.buffer_length == limits.longest_transfer
    assert largest.d0_wrap == (1 << limits.wrap_bits) - 1
    assert largest.d0_stepsize == 1 << limits.step_bits
    assert largest.next_bd + 1 >= limits.descriptors


@st.composite
def descriptors(draw):
    kind = draw(st.sampled_from(KINDS))
    lowest = Descriptor(lock_acq_value=-64, lock_rel_value=-64)
    descriptor = Descriptor(*(draw(st.integers(*ends)) for ends in zip(lowest, descriptor_limits(kind))))
    return kind, descriptor._replace(base_address=descriptor.base_address & ~3)


@given(descriptors())
def test_decoding_a_descriptor_inverts_encoding_it(case):
    kind, descriptor = case
    assert decode_descriptor(kind, encode_descriptor(kind, descriptor)) == descriptor


@pytest.mark.parametrize("kind", KINDS)
def test_no_part_of_a_descriptor_is_cut_to_fit(kind):
    for name, largest in descriptor_limits(kind)._asdict().items():
        assert name in error_of(encode_descriptor, kind, Descriptor(**{name: largest + 4})).message


def test_a_shim_address_spans_two_words():
    words = encode_descriptor(SHIM, Descriptor(base_address=0xABCD_1234_5678, buffer_length=7))
    assert words[:12].hex() == "07000000" + "78563412" + "cdab0000"
    assert "4-byte boundary" in error_of(encode_descriptor, SHIM, Descriptor(base_address=2)).message
