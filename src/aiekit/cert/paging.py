"""Cuts a page that is too large into pages that fit, in one pass from its start.

There is one algorithm and two fills. FULL takes all that the assembler's count allows, and cuts a payload in two to
use the last bytes. HALF cuts where MLIR-AIE does, so that the named pass draws the same pages: from 8000 bytes by an
estimate, at about 4000.
"""

from collections.abc import Iterator
from typing import NamedTuple

from aiekit.cert import isa
from aiekit.cert.layout import PAGE_OVERHEAD, page_bytes
from aiekit.cert.names import Names
from aiekit.cert.program import Block, Descriptor, Instruction, Page, PageKind, chain, gather, payload
from aiekit.cert.steps import TIES, Steps
from aiekit.diagnostics import AiekitError, remark

# Descriptors are sent whole, and larger payloads are cut between lines of program memory.
_LARGEST_UNCUT_PAYLOAD = 64
LINE_BYTES = 16
_PUSH = isa.UC_DMA_WRITE_DES_SYNC


class Fill(NamedTuple):
    """A page's size is its overhead and code, rounded up to the granule, and its data. Past `limit` it is cut."""

    overhead: int
    granule: int
    limit: int
    middle: int | None  # where to aim the cut, if not as late as possible


FULL = Fill(PAGE_OVERHEAD, isa.DATA_ALIGNMENT, isa.PAGE_BYTES, None)
HALF = Fill(32, 1, 7999, 4000)


class Piece(NamedTuple):
    """A page, and whether its first job is the rest of the last job of the page before."""

    page: Page
    continues: bool


def cut_page(page: Page, fill: Fill, names: Names) -> list[Piece]:
    pieces = list(_Cutter(page, fill, names).pieces()) if page.jobs else [Piece(page, False)]
    # Cutting one job changes nothing, but MLIR-AIE remarks on every implicit page that it cuts, and on no other.
    if len(pieces) > 1 and (page.kind is PageKind.IMPLICIT if fill is HALF else len(page.jobs) > 1):
        message = f"these jobs need {len(pieces)} pages, which run one after another and not side by side"
        remark(f"{message}; draw aiex.cert.page boundaries to choose where they are split", page.location)
    return pieces


class _Cutter(Steps):
    def __init__(self, page: Page, fill: Fill, names: Names) -> None:
        super().__init__(page)
        self.fill, self.names = fill, names
        self.cut_in: int | None = None  # the step whose payload was last cut

    def pieces(self) -> Iterator[Piece]:
        start, stops = 0, [len(self.steps)]
        while stops:
            sizes, last_data = self._measure(start, stops[-1])
            over = start + len(sizes) - 1
            if sizes[-1] <= self.fill.limit:
                yield self._piece(start, stops[-1])
                start = stops.pop()
            elif self.fill.middle is None and (halves := self._cut_payload(over, sizes[-1] - last_data)):
                self.steps[over] = halves[0]
                yield self._piece(start, over + 1, copy=True)
                start, self.steps[over], self.cut_in = over, halves[1], over
            elif (cut := self._choose(start, stops[-1], sizes)) and cut <= over:
                yield self._piece(start, cut)
                start = cut
            elif cut:
                stops.append(cut)
            else:
                yield self._uncuttable(start, stops[-1])
                start = stops.pop()

    def _measure(self, start: int, stop: int) -> tuple[list[int], int]:
        """The page's size after each step, up to the first that passes the limit, and the data that step adds."""
        overhead, granule, limit, middle = self.fill
        sizes: list[int] = []
        code, data, added = overhead + granule - 1, 0, 0
        for job in range(self.job_at(start), self.job_at(stop - 1) + 1):
            code += isa.JOB_BYTES
            blocks: dict[Block, None] = {}
            merges = False
            first = max(start, self.starts[job])
            for step in self.steps[first : min(stop, self.starts[job + 1], first + limit)]:
                code += step.opcode.size
                added = gather(step, blocks) if step.symbolic else 0
                data += added
                follows, merges = merges, middle is None and step.opcode is _PUSH and step.operands[0].private
                if follows and merges:
                    code -= step.opcode.size
                sizes.append(size := code - code % granule + data)
                if size > limit:
                    return sizes, added
        return sizes, added

    def _choose(self, start: int, stop: int, sizes: list[int]) -> int | None:
        """A safe cut that leaves a step on each side."""
        over, ties, middle = start + len(sizes) - 1, self.ties, self.fill.middle
        if middle is None:
            cut = ties.rfind(0, start + 1, over + 1)
        elif (cut := self._usual_cut(start, stop, sizes, middle) or 0) == 0 or ties[cut]:
            safe = [cut for cut in range(start + 1, over + 1) if not ties[cut]]
            cut = min(safe, key=lambda cut: abs(self._estimate_at(cut, sizes[cut - start - 1]) - middle), default=-1)
        if cut < 0:
            cut = ties.find(0, over + 1, stop)
        return cut if cut > 0 else None

    def _estimate_at(self, cut: int, size_before: int) -> int:
        """The estimate counts a job's start before its first step, and its end after its last."""
        return size_before + (isa.START_JOB.size if self.starts[self.job_at(cut)] == cut else -isa.END_JOB.size)

    def _usual_cut(self, start: int, stop: int, sizes: list[int], middle: int) -> int | None:
        """Inside a job, after the first step that reaches the middle; or before it, if it ends its job."""
        for position, size in enumerate(sizes, start):
            if size - isa.END_JOB.size >= middle:
                job = self.job_at(position)
                if position + 1 < min(stop, self.starts[job + 1]):
                    return position + 1
                if position > max(start, self.starts[job]):
                    return position
        return None

    def _cut_payload(self, position: int, size_without_data: int) -> tuple[Instruction, Instruction] | None:
        """A push as two, of which the first fills the page."""
        step = self.steps[position]
        if step.opcode is not _PUSH or len(step.operands[0].items) != 1 or any(self.ties[position : position + 2]):
            return None
        whole: Descriptor = step.operands[0].items[0]
        room = self.fill.limit - size_without_data - isa.DESCRIPTOR.size
        room -= (whole.address + room) % LINE_BYTES
        size = 4 * whole.words
        if size <= _LARGEST_UNCUT_PAYLOAD or not 0 < room < size <= whole.payload.size or room % 4:
            return None
        (content,) = whole.payload.items
        assert isinstance(content, bytes | memoryview)
        data = memoryview(content)
        return self._push(step, data[:room], whole.address), self._push(step, data[room:size], whole.address + room)

    def _push(self, origin: Instruction, data: memoryview, address: int) -> Instruction:
        descriptor = Descriptor(payload(self.names.numbered("part"), data, origin.location), address, len(data) // 4)
        return Instruction(_PUSH, (chain(self.names.numbered("chain"), [descriptor]),), origin.location, True)

    def _piece(self, start: int, stop: int, copy: bool = False) -> Piece:
        parts = self.parts(start, stop, copy or self.cut_in == start)
        return Piece(self.page._replace(jobs=[job for job, _ in parts]), parts[0][1] or self.cut_in == start)

    def _uncuttable(self, start: int, stop: int) -> Piece:
        piece = self._piece(start, stop)
        size = page_bytes(piece.page.jobs)
        if size <= isa.PAGE_BYTES:
            return piece
        message = f"this page needs {size} bytes, but a page holds {isa.PAGE_BYTES}, and "
        if stop - start == 1:
            message += "it is one instruction, which cannot be split; send its data in smaller chains"
        elif self.page.kind is PageKind.IMPLICIT:
            message += f"any split would part {TIES[self.ties[start + 1]]}; draw aiex.cert.page boundaries around them"
        else:
            message += f"any split would part {TIES[self.ties[start + 1]]}; put less between them"
        raise AiekitError(message, self.page.location)
