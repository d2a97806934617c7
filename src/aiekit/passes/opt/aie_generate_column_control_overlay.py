"""Add the packet flows that carry task tokens and control packets in each column."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.array.overlay import add_control_overlay


def run(
    module: ModuleOp,
    *,
    route_shim_to_tct: str = "shim-only",
    route_shim_to_tile_ctrl: bool = False,
    emit_standalone_overlay: bool = False,
) -> None:
    add_control_overlay(
        module,
        token_routes=route_shim_to_tct,
        control_packets=route_shim_to_tile_ctrl,
        standalone=emit_standalone_overlay,
    )
