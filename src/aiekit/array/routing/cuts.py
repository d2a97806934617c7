"""A quick proof that no routing exists: more streams must cross a line through the array than it has links."""

from collections import Counter
from collections.abc import Iterator

from aiekit.array.routing.streams import Stream
from aiekit.diagnostics import AiekitError
from aiekit.hardware.devices import Device
from aiekit.hardware.kinds import Bundle, Tile
from aiekit.hardware.switches import port_count

MOST_NOTES = 24


def _crossings(stream: Stream) -> Iterator[tuple[Bundle, int]]:
    """Each side by which the stream must leave a column or a row, and the number of that column or row."""
    col, row = stream.source.tile
    cols, rows = zip(*(end.tile for end in stream.dests), strict=True)
    yield from ((Bundle.East, line) for line in range(col, max(cols)))
    yield from ((Bundle.West, line) for line in range(col, min(cols), -1))
    yield from ((Bundle.North, line) for line in range(row, max(rows)))
    yield from ((Bundle.South, line) for line in range(row, min(rows), -1))


def check_cuts(hardware: Device, streams: list[Stream]) -> None:
    needs = Counter(crossing for stream in streams if not stream.ids for crossing in _crossings(stream))
    # All the packets might share one link.
    needs.update({crossing for stream in streams if stream.ids for crossing in _crossings(stream)})
    for (side, line), need in sorted(needs.items()):
        if side in (Bundle.East, Bundle.West):
            name, tiles = "column", [Tile(line, row) for row in range(hardware.rows)]
        else:
            name, tiles = "row", [Tile(col, line) for col in range(hardware.columns)]
        links = sum(port_count(hardware, tile, side, master=True) for tile in tiles)
        if need > links:
            flows = [stream.flow for stream in streams if (side, line) in _crossings(stream)]
            reason = (
                f"the links {side.name.lower()} from {name} {line} are full: {need} streams need their {links} channels"
            )
            notes = [flow.note("needs one") for flow in flows[:MOST_NOTES]]
            raise AiekitError(f"cannot route {flows[-1]}: {reason}", flows[-1].location, notes)
