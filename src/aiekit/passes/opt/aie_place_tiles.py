"""Choose a tile for each aie.logical_tile, with the sequential_placer or the annealing sa_placer."""

from aiekit.array.placement import SEQUENTIAL, place_tiles
from aiekit.dialects.aie.device import DeviceOp


def run(
    device: DeviceOp,
    *,
    placer: str = SEQUENTIAL,
    cores_per_col: int = -1,
    merge_logical_tiles: bool = True,
    sa_seed: int = 1,
) -> None:
    place_tiles(device, placer=placer, cores_per_column=cores_per_col, merge=merge_logical_tiles, seed=sa_seed)
