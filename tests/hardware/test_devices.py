import pytest

from aiekit.hardware.devices import DEVICES, device_named
from aiekit.hardware.events import FAMILIES, events_of, family_of
from aiekit.hardware.kinds import Architecture, Bundle, Port, Tile, TileKind
from aiekit.hardware.switches import OPPOSITE, mux_channel, neighbour, port_count, port_index

NPU2 = device_named("npu2")


@pytest.mark.parametrize("device", DEVICES, ids=repr)
def test_each_link_has_as_many_channels_at_both_ends(device):
    for tile in device.tiles():
        for side, opposite in OPPOSITE.items():
            other = neighbour(tile, side)
            if other in device:
                assert port_count(device, tile, side, True) == port_count(device, other, opposite, False)
            elif other.row >= 0:
                assert port_count(device, tile, side, True) == port_count(device, tile, side, False) == 0


@pytest.mark.parametrize("device", DEVICES, ids=repr)
def test_addresses_split_into_what_made_them(device):
    corner = Tile(device.columns - 1, device.rows - 1)
    assert device.split_address(device.address(corner, 0x1D004)) == (corner, 0x1D004)


def test_the_older_name_of_npu1():
    assert device_named("npu1_4col") is device_named("npu1")


def memory_base(device, tile, owner):
    windows = device.memory_windows(tile)
    return device.window_address(tile, windows.index(owner)) if owner in windows else None


def test_a_core_sees_three_neighbours_and_itself():
    seen = [Tile(1, 2), Tile(0, 3), Tile(1, 4), Tile(1, 3)]
    assert [memory_base(NPU2, Tile(1, 3), tile) for tile in seen] == [0x40000, 0x50000, 0x60000, 0x70000]
    assert [NPU2.lock_base(Tile(1, 3), tile) for tile in seen] == [0, 16, 32, 48]
    assert not NPU2.reaches(Tile(1, 3), Tile(2, 3))
    assert not NPU2.reaches(Tile(1, 2), Tile(1, 1))


def test_a_memory_tile_sees_the_tiles_beside_it():
    assert [memory_base(NPU2, Tile(1, 1), Tile(col, 1)) for col in range(4)] == [0, 0x80000, 0x100000, None]
    assert NPU2.channel_descriptors(Tile(1, 1), 3) == range(24, 48)


def test_aie1_rows_alternate_the_side_of_their_own_memory():
    device = device_named("xcvc1902")
    assert memory_base(device, Tile(3, 2), Tile(3, 2)) == 0x28000
    assert memory_base(device, Tile(3, 3), Tile(3, 3)) == 0x38000
    assert device.reaches(Tile(3, 2), Tile(4, 2))
    assert not device.reaches(Tile(3, 3), Tile(4, 3))


def test_ports_are_numbered_in_register_order():
    assert port_index(NPU2, Tile(0, 2), Port(Bundle.North, 1), master=True) == 14
    assert port_index(NPU2, Tile(0, 1), Port(Bundle.Trace, 0), master=False) == 17
    assert port_index(NPU2, Tile(0, 1), Port(Bundle.East, 0), master=True) is None
    assert [mux_channel(Port(Bundle.DMA, 1), master) for master in (False, True)] == [7, 3]


@pytest.mark.parametrize("family", FAMILIES)
def test_no_two_events_have_one_number(family):
    events = events_of(family)
    assert len(set(events.values())) == len(events)
    assert events["TRUE"] == 1


def test_events_differ_by_module_and_architecture():
    def events(architecture, kind):
        return events_of(family_of(architecture, kind))

    assert events(Architecture.AIE2, TileKind.CoreTile)["BROADCAST_15"] == 122
    assert events(Architecture.AIE2, TileKind.MemTile)["BROADCAST_15"] == 157
    assert events(Architecture.AIE2, TileKind.ShimNOCTile)["USER_EVENT_1"] == 127
    assert "SPARSITY_OVERFLOW" in events(Architecture.AIE2p, TileKind.CoreTile)
    assert "SPARSITY_OVERFLOW" not in events(Architecture.AIE2, TileKind.CoreTile)
