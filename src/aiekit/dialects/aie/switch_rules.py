"""What hand-written switch settings and cascades must obey."""

from xdsl.ir import Operation, SSAValue

from aiekit.diagnostics import warn
from aiekit.dialects.aie.routing import CascadeFlowOp, ConfigureCascadeOp, check_channels, check_contents
from aiekit.dialects.aie.switchbox import (
    AMSelOp,
    ConnectOp,
    MasterSetOp,
    PacketRuleOp,
    PacketRulesOp,
    ShimMuxOp,
    SwitchboxOp,
)
from aiekit.dialects.aie.tiles import KIND_NAMES, TileOp, tile_like
from aiekit.dialects.base import error_at, location_of, note_at, ops_of
from aiekit.hardware.devices import LARGEST_PACKET_ID, Device
from aiekit.hardware.kinds import Bundle, Port, Tile, TileKind
from aiekit.hardware.packet_ids import matching
from aiekit.hardware.switches import ARBITERS, MSELS, RULES_PER_PORT, can_connect, missing_port


def _claim(owners: dict[Port, Operation], port: Port, op: Operation, problem: str) -> None:
    if owners.setdefault(port, op) is not op:
        raise error_at(op, f"{port} {problem}", note_at(owners[port], "its other use is here"))


def _check_port(op: Operation, hardware: Device, tile: Tile, port: Port, master: bool) -> None:
    if problem := missing_port(hardware, tile, port, master):
        raise error_at(op, problem)


def _check_path(op: Operation, hardware: Device, tile: Tile, source: Port, dest: Port) -> None:
    _check_port(op, hardware, tile, source, master=False)
    _check_port(op, hardware, tile, dest, master=True)
    kind = hardware.kind(tile)
    if not can_connect(hardware.is_aie1, kind, source, dest):
        raise error_at(op, f"the switch of a {KIND_NAMES[kind]} has no path from {source} to {dest}")


def check_switchbox(switchbox: SwitchboxOp, hardware: Device) -> None:
    check_contents(switchbox, ConnectOp, AMSelOp, MasterSetOp, PacketRulesOp)
    tile = tile_like(switchbox.tile, switchbox)
    if not isinstance(tile, TileOp):
        return
    masters: dict[Port, Operation] = {}
    slaves: dict[Port, Operation] = {op.source_port: op for op in ops_of(switchbox.block, ConnectOp)}
    for op in switchbox.block.ops:
        if isinstance(op, ConnectOp | MasterSetOp):
            _claim(masters, op.dest_port, op, "is driven twice")
        if isinstance(op, ConnectOp):
            _check_path(op, hardware, tile.tile, op.source_port, op.dest_port)
        elif isinstance(op, MasterSetOp):
            _check_port(op, hardware, tile.tile, op.dest_port, master=True)
            if len({arbiter for arbiter, _ in op.selects}) > 1:
                raise error_at(op, "a master port listens to one arbiter only")
        elif isinstance(op, PacketRulesOp):
            _check_port(op, hardware, tile.tile, op.source_port, master=False)
            _claim(slaves, op.source_port, op, "cannot have packet rules and also a connection or other rules")
        elif isinstance(op, AMSelOp):
            _check_amsel(op, hardware, tile.tile)


def _check_amsel(op: AMSelOp, hardware: Device, tile: Tile) -> None:
    for name, value, count in zip(("arbiter", "msel"), op.select, (ARBITERS, MSELS), strict=True):
        if not 0 <= value < count:
            raise error_at(op, f"there is no {name} {value}: they run from 0 to {count - 1}")
    users = [use.operation for use in op.result.uses]
    dests = {user.dest_port for user in users if isinstance(user, MasterSetOp)}
    holders = [user.parent_op() for user in users if isinstance(user, PacketRuleOp)]
    for source in {holder.source_port for holder in holders if isinstance(holder, PacketRulesOp)}:
        for dest in dests:
            _check_path(op, hardware, tile, source, dest)


def check_packet_rules(op: PacketRulesOp) -> None:
    """A port takes the first rule that matches, so warn of one that earlier rules leave nothing to."""
    check_channels(op, "source_")
    check_contents(op, PacketRuleOp)
    rules = op.rules
    if len(rules) > RULES_PER_PORT:
        raise error_at(rules[RULES_PER_PORT], f"a port holds only {RULES_PER_PORT} packet rules")
    taken = 0
    for position, rule in enumerate(rules):
        if max(rule.pattern) > LARGEST_PACKET_ID:
            raise error_at(rule, f"a rule's mask and value lie between 0 and {LARGEST_PACKET_ID}")
        select, ids = rule.select, matching(*rule.pattern)
        rivals = [other for other in rules[:position] if ids & matching(*other.pattern) and other.select != select]
        if rivals and not ids & ~taken:
            notes = [note_at(rival, "this rule takes its packets, and sends them elsewhere") for rival in rivals]
            warn(
                "this rule is shadowed: every id that it matches meets an earlier rule first", location_of(rule), notes
            )
        taken |= ids


def check_shim_mux(mux: ShimMuxOp) -> None:
    check_contents(mux, ConnectOp)
    masters: dict[Port, Operation] = {}
    for op in ops_of(mux.block, ConnectOp):
        _claim(masters, op.dest_port, op, "is driven twice")


def _check_has_cascade(op: Operation, tile: SSAValue, hardware: Device) -> None:
    kind = tile_like(tile, op).kind_on(hardware)
    if kind is not TileKind.CoreTile:
        raise error_at(op, f"a {KIND_NAMES[kind]} has no cascade")


def check_cascade_flow(op: CascadeFlowOp, hardware: Device) -> None:
    for tile in op.operands:
        _check_has_cascade(op, tile, hardware)
    source, dest = (tile_like(tile, op).position for tile in op.operands)
    if source and dest and abs(source.col - dest.col) + abs(source.row - dest.row) != 1:
        raise error_at(op, f"a cascade joins adjacent tiles, and {source} is not beside {dest}")


def check_configure_cascade(op: ConfigureCascadeOp, hardware: Device) -> None:
    if not isinstance(op.tile.owner, TileOp):
        raise error_at(op, "aie.configure_cascade needs a placed tile, from aie.tile")
    _check_has_cascade(op, op.tile, hardware)
    if hardware.is_aie1:
        raise error_at(op, f"the cascades of {hardware.name} cannot be configured")
    input_side, output_side = op.sides
    if input_side not in (Bundle.North, Bundle.West):
        raise error_at(op, f"a cascade comes in from the North or the West, not the {input_side.name}")
    if output_side not in (Bundle.South, Bundle.East):
        raise error_at(op, f"a cascade goes out to the South or the East, not the {output_side.name}")
