"""A record of who did what, in the Trace Event format that Perfetto opens. One turn is shown as one microsecond."""

import json
from collections.abc import Mapping

from aiekit.diagnostics import warn
from aiekit.hardware.kinds import Tile
from aiekit.sim.scheduler import Scheduler

MOST_EVENTS = 1_000_000


class Timeline:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._spans: list[tuple[Tile | None, str, str, int, int, Mapping[str, int]]] = []

    def span(self, tile: Tile | None, track: str, name: str, began: int, details: Mapping[str, int]) -> None:
        """Something that ends with this turn, in a tile or else in the controller."""
        if len(self._spans) < MOST_EVENTS:
            self._spans.append((tile, track, name, began, self._scheduler.turns, details))

    def json(self) -> str:
        if len(self._spans) == MOST_EVENTS:
            warn(f"the timeline stops at turn {self._spans[-1][4]}, after its limit of {MOST_EVENTS} events")
        tracks = sorted({span[:2] for span in self._spans}, key=lambda track: (track[0] or Tile(-1, -1), track[1]))
        processes = {tile: number for number, tile in enumerate(dict.fromkeys(tile for tile, _ in tracks), 1)}
        ids = {track: {"pid": processes[track[0]], "tid": number} for number, track in enumerate(tracks, 1000)}
        events: list[dict[str, object]] = [
            {
                "ph": "M",
                "name": "process_name",
                "pid": number,
                "args": {"name": f"tile {tile}" if tile else "controller"},
            }
            for tile, number in processes.items()
        ]
        events += ({"ph": "M", "name": "thread_name", **ids[track], "args": {"name": track[1]}} for track in tracks)
        # What starts and ends within one turn is given half of it, so that it shows.
        events += (
            {"ph": "X", "name": name, **ids[tile, track], "ts": began, "dur": max(ended - began, 0.5), "args": details}
            for tile, track, name, began, ended, details in self._spans
        )
        return json.dumps({"traceEvents": events}, separators=(",", ":"))
