"""The ELF's `.dump` section: JSON that gives the source line of each instruction, for XRT's error reports."""

import json
from collections.abc import Mapping, Sequence
from itertools import accumulate
from json.encoder import encode_basestring_ascii as quoted

from aiekit.cert import isa
from aiekit.cert.program import ALIGN, Block, Descriptor, Job, Listing


class Dump:
    def __init__(self, with_data: bool) -> None:
        self.with_data = with_data
        self.chunks: list[bytes] = []
        self.count = self.offset = 0
        self.place = ""

    def add_page(
        self,
        controller: int,
        page: int,
        jobs: Sequence[Job],
        sizes: Sequence[list[int]],
        filled: bool,
        blocks: Sequence[Block],
        end_line: int,
    ) -> None:
        """`sizes` holds, for each job, the size of each of its statements. `filled` is whether filler follows EOF."""
        self.place = f',"column":{controller},"page_index":{page},"page_offset":'
        self.offset = page * isa.PAGE_BYTES + isa.PAGE_HEADER.size
        file = ""
        for job, job_sizes in zip(jobs, sizes):
            assert job.listing, "a job is listed when it is read or printed"
            file = job.listing.file
            alignments = {n: step.operands[0] for n, step in enumerate(job.body, 1) if step.opcode is ALIGN}
            self._add(job.listing, job_sizes, alignments)
        # What follows the jobs counts as part of the last one, and so of its file.
        if filled:
            fill = -(self.offset + isa.EOF.size) % isa.DATA_ALIGNMENT
            self._add(
                Listing(file, [end_line, 0], ["eof", ".align 16"], {}), [isa.EOF.size, fill], {1: isa.DATA_ALIGNMENT}
            )
        else:
            self._add(Listing(file, [end_line], ["eof"], {}), [isa.EOF.size])
        if not self.with_data:
            return
        for block in blocks:
            assert block.listing, "data is listed when it is read for a full dump"
            item_sizes = [isa.DESCRIPTOR.size if isinstance(item, Descriptor) else 4 for item in block.items]
            self._add(block.listing._replace(file=file), item_sizes)

    def _add(self, listing: Listing, sizes: list[int], alignments: Mapping[int, int] = {}) -> None:
        offsets = list(accumulate(sizes, initial=self.offset))
        shown = list(sizes)
        for index, alignment in alignments.items():
            # aiebu sizes an alignment as if it stood where the statement before it does.
            shown[index] = -(offsets[index - 1] - isa.PAGE_HEADER.size) % alignment
        place, end = self.place, f',"file":{quoted(listing.file)}}}'
        numbers = range(self.count + 1, self.count + 1 + len(sizes))
        entries = [
            f'{{"sno":{number},"operation":{text},"opcode_size":{size}{place}{offset},"line":{line}{end}'
            for number, text, size, offset, line in zip(
                numbers, map(quoted, listing.texts), shown, offsets, listing.lines
            )
        ]
        for index, annotation in listing.annotations.items():
            entries[index] = f'{entries[index][:-1]},"annotation":{json.dumps(annotation, separators=(",", ":"))}}}'
        self.chunks.append(",".join(entries).encode())
        self.count += len(entries)
        self.offset = offsets[-1]

    def finish(self) -> bytes:
        return b'{"debug":[' + b",".join(self.chunks) + b"]}"
