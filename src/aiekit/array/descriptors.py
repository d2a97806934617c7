"""Gives each static descriptor the lowest id that is free on its tile and that its channel can run.

A tile has one table of descriptors, however many ops describe its DMA. Runtime tasks draw on the same table, and start
from `static_descriptors`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.ir import Block

from aiekit.array.tiles import by_tile
from aiekit.diagnostics import Note, warn
from aiekit.dialects.aie.device import DeviceOp, EndOp
from aiekit.dialects.aie.dma import DMAChannel, DMAEngine, DMAOp, NextBDOp, descriptor_in
from aiekit.dialects.aie.dma_bd import DMABDOp
from aiekit.dialects.base import error_at, int_attr, location_of, note_at, ops_of
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Tile

_TAGS = frozenset(("bd_tag", "out_of_order_tag"))


class _Link(NamedTuple):
    """A descriptor in its chain. One that no channel reaches has no channel."""

    descriptor: DMABDOp
    channel: DMAChannel | None
    following: Block | None


def _links(engine: DMAEngine) -> Iterator[_Link]:
    """The engine's descriptors in text order."""
    channel_of: dict[Block, DMAChannel] = {}
    for channel in engine.channels:
        blocks = channel.blocks
        # Where chains merge, the shared blocks stay with the first channel, unless a later one starts on them.
        channel_of.update({block: channel for block in blocks if block is blocks[0] or block not in channel_of})
        if isinstance(channel, DMAOp):
            last = blocks[0] if blocks and channel.integer("loop") else None
            for descriptor, following in zip(channel.descriptors, [*blocks[1:], last]):
                yield _Link(descriptor, channel, following)
    for block in engine.body.blocks:
        if (found := descriptor_in(block)) is not None:
            end = block.last_op
            yield _Link(found, channel_of.get(block), end.successors[0] if isinstance(end, NextBDOp) else None)


def _links_by_tile(device: DeviceOp) -> dict[Tile, list[_Link]]:
    engines = by_tile(ops_of(device.block, DMAEngine))
    return {tile: [link for engine in group for link in _links(engine)] for tile, group in engines.items()}


def _holders(tile: Tile, links: list[_Link]) -> dict[int, DMABDOp]:
    holders: dict[int, DMABDOp] = {}
    for descriptor in (link.descriptor for link in links if "bd_id" in link.descriptor.properties):
        number = descriptor.integer("bd_id")
        if holders.setdefault(number, descriptor) is not descriptor:
            note = note_at(holders[number], "this descriptor has it")
            raise error_at(descriptor, f"descriptor {number} of tile {tile} is already taken", note)
    return holders


def static_descriptors(device: DeviceOp) -> dict[Tile, dict[int, DMABDOp]]:
    """The descriptors of the configuration that have ids, by tile and id."""
    return {tile: _holders(tile, links) for tile, links in _links_by_tile(device).items()}


def assign_descriptor_ids(device: DeviceOp) -> None:
    tiles = _links_by_tile(device)
    if any(not _TAGS.isdisjoint(link.descriptor.attributes) for links in tiles.values() for link in links):
        from aiekit.array.tags import agree_on_ids, resolve_tags

        descriptors = {tile: [link[:2] for link in links] for tile, links in tiles.items()}
        agree_on_ids(device, descriptors)
        _number_all(tiles, device.hardware)
        resolve_tags(device, descriptors)
    else:
        _number_all(tiles, device.hardware)
    _record_starts(device)


def _number_all(tiles: dict[Tile, list[_Link]], hardware: Device) -> None:
    for tile, links in tiles.items():
        _number(tile, links, hardware)
        for link in links:
            _chain(link)


def _number(tile: Tile, links: list[_Link], hardware: Device) -> None:
    holders = _holders(tile, links)
    channels = {link.channel for link in links}
    ranges = {channel: hardware.channel_descriptors(tile, channel.channel if channel else 0) for channel in channels}
    for descriptor, channel, _ in links:
        usable = ranges[channel]
        if "bd_id" in descriptor.properties:
            if channel is not None and descriptor.integer("bd_id") not in usable:
                message = f"{channel.label} of tile {tile} can run only descriptors {usable[0]} to {usable[-1]}"
                warn(message, location_of(descriptor))
            continue
        number = next((number for number in usable if number not in holders), None)
        if number is None:
            user = "this DMA" if channel is None else channel.label
            message = f"tile {tile} has run out of descriptors: {user} can use ids {usable[0]} to {usable[-1]}"
            raise error_at(descriptor, message, *_occupancy(links, usable))
        holders[number] = descriptor
        descriptor.properties["bd_id"] = int_attr(number)


def _occupancy(links: list[_Link], usable: range) -> list[Note]:
    held: dict[DMAChannel | None, list[DMABDOp]] = {}
    for descriptor, channel, _ in links:
        if descriptor.integer("bd_id", -1) in usable:
            held.setdefault(channel, []).append(descriptor)
    return [
        note_at(
            channel or ops[0],
            f"{channel.label if channel else 'no channel'} runs {', '.join(str(op.integer('bd_id')) for op in ops)}",
        )
        for channel, ops in held.items()
    ]


def _chain(link: _Link) -> None:
    descriptor, _, following = link
    successor = None if following is None else descriptor_in(following)
    if successor is not None:
        descriptor.properties["next_bd_id"] = successor.properties["bd_id"]
    elif following is not None and not isinstance(following.last_op, EndOp):
        raise error_at(descriptor, "the block after this descriptor must hold the next aie.dma_bd, or end the chain")
    elif following is not None or isinstance(link.channel, DMAOp):
        descriptor.properties.pop("next_bd_id", None)


def _record_starts(device: DeviceOp) -> None:
    """Tell each re-arm binding how its channels start. One that names an idle channel is refused where it is used."""
    if not any(op.name == "aie.objectfifo_rearm_binding" for op in device.block.ops):
        return
    from aiekit.dialects.aie.objectfifo_rearm import ObjectFifoRearmBindingOp

    starts: dict[tuple[Tile, int, int], tuple[int, int]] = {}
    for engine in ops_of(device.block, DMAEngine):
        for channel in engine.channels:
            for head in channel.descriptors[:1]:
                start = head.integer("bd_id"), channel.integer("repeat_count")
                starts.setdefault((engine.position, channel.direction, channel.channel), start)
    for binding in ops_of(device.block, ObjectFifoRearmBindingOp):
        if binding.starts is None and all(channel in starts for channel in binding.channels):
            binding.set_starts([starts[channel] for channel in binding.channels])
