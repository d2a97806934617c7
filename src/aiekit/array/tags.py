"""Descriptors that are named by a `bd_tag` before they have ids: by a sender out of order, or by a core's push."""

from collections.abc import Mapping, Sequence

from aiekit.dialects.aie.core import CoreOp
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.dma import DMAChannel
from aiekit.dialects.aie.dma_bd import DMABDOp
from aiekit.dialects.aie.queues import DmaPushQueueOp
from aiekit.dialects.base import error_at, int_attr, note_at, ops_of, walk
from aiekit.hardware.kinds import Tile

_Descriptors = Mapping[Tile, Sequence[tuple[DMABDOp, DMAChannel | None]]]


def agree_on_ids(device: DeviceOp, descriptors: _Descriptors) -> None:
    """One header reaches every receiver of a broadcast, so descriptors with one tag need one id."""
    taken = {tile: {op.optional_integer("bd_id") for op, _ in listed} for tile, listed in descriptors.items()}
    tagged: dict[int, list[tuple[Tile, DMABDOp, range]]] = {}
    for tile, listed in descriptors.items():
        for op, channel in listed:
            if (tag := op.optional_integer("bd_tag")) is not None:
                usable = device.hardware.channel_descriptors(tile, channel.channel if channel else 0)
                tagged.setdefault(tag, []).append((tile, op, usable))
    for tag, group in tagged.items():
        if len(group) == 1:
            continue
        choices = [
            {op.integer("bd_id")} if "bd_id" in op.properties else set(usable) - taken[tile]
            for tile, op, usable in group
        ]
        common = set.intersection(*choices)
        if not common or len({tile for tile, _, _ in group}) < len(group):
            message = f"the descriptors with bd_tag {tag} need one id, each on a tile of its own, and none is left"
            raise error_at(group[-1][1], message, *(note_at(op, "this has that tag") for _, op, _ in group[:-1]))
        for tile, op, _ in group:
            op.properties["bd_id"] = int_attr(min(common))
            taken[tile].add(min(common))


def resolve_tags(device: DeviceOp, descriptors: _Descriptors) -> None:
    """Put ids in the place of all tags."""
    ops = [(tile, op) for tile, listed in descriptors.items() for op, _ in listed]
    local = {(tile, op.integer("bd_tag")): op.properties["bd_id"] for tile, op in ops if "bd_tag" in op.attributes}
    anywhere = {tag: number for (_, tag), number in local.items()}
    for _, op in ops:
        op.attributes.pop("bd_tag", None)
        if (tag := op.optional_integer("out_of_order_tag")) is not None:
            if tag not in anywhere:
                raise error_at(op, f"no descriptor of the device has the bd_tag {tag}")
            del op.attributes["out_of_order_tag"]
            op.attributes["out_of_order_id"] = anywhere[tag]
    for core in ops_of(device.block, CoreOp):
        for push in walk(core):
            if isinstance(push, DmaPushQueueOp) and (tag := push.optional_integer("bd_tag")) is not None:
                if (core.position, tag) not in local:
                    raise error_at(push, f"no descriptor of tile {core.position} has the bd_tag {tag}")
                del push.properties["bd_tag"]
                push.properties["bd_id"] = local[core.position, tag]
