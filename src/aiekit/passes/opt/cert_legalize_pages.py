"""Put every CERT job on a page that the firmware can run, and merge the chains that it pushes in a row."""

from xdsl.ir import Operation

from aiekit.cert.legalize import legalize
from aiekit.cert.paging import HALF
from aiekit.cert.program import Group, Job, Page
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aiex import cert
from aiekit.dialects.base import int_attr, replace
from aiekit.passes.cert import writing
from aiekit.passes.cert.reading import Reading

_CODE = (cert.CertAttachToGroupOp, cert.CertPageOp, cert.CertJobOp)


def run(device: DeviceOp) -> None:
    reading = Reading(device)
    program = reading.read()
    sizes = {block: block.size for block in program.chains}
    legalize(program, HALF)

    old: list[Operation] = [op for op in device.block.ops if isinstance(op, _CODE)]
    first = device.block.first_op
    for group in program.groups:
        _write_group(reading, group, first if group is program.groups[0] else None)
    for section in program.sections.values():
        assert isinstance(section.origin, cert.CertSectionOp)
        pages = [_page_op(reading, page) for page in section.pages]
        *stale, end = section.origin.block.ops
        section.origin.block.insert_ops_before(pages, end)
        old += stale
    for block, size in sizes.items():
        if block.size != size or not block.is_chain:
            merged = [writing.chain_op(block, reading.symbols[block], reading.symbols.__getitem__)] * block.is_chain
            replace(reading.ops[block], merged)
    for op in old:
        inside = op.block.ops if isinstance(op, cert.CertAttachToGroupOp) else ()
        definitions = [inner for inner in inside if not isinstance(inner, _CODE) and inner.name != "aie.end"]
        replace(op, map(_detached, definitions))


def _write_group(reading: Reading, group: Group, place: Operation | None) -> None:
    """Each page goes where the op that it came from stands, unless `place` is given."""
    block = reading.device.block
    pages = [_page_op(reading, page) for page in group.pages]
    if group.controller:
        holder = writing.container(cert.CertAttachToGroupOp, pages, group.location, group_id=int_attr(group.controller))
        block.insert_op_before(holder, _outermost(group.origin))
    else:
        for page, op in zip(group.pages, pages):
            block.insert_op_before(op, place or _outermost(page.origin))


def _outermost(op: object) -> Operation:
    assert isinstance(op, Operation)
    parent = op.parent_op()
    return parent if isinstance(parent, cert.CertAttachToGroupOp) else op


def _page_op(reading: Reading, page: Page) -> Operation:
    return writing.page_op(page, [_job_op(reading, job) for job in page.jobs])


def _job_op(reading: Reading, job: Job) -> Operation:
    op = writing.job_op(job, [_detached(reading.ops[step]) for step in job.body])
    if isinstance(job.origin, Operation):
        op.set_attributes(job.origin.attributes)
    return op


def _detached(op: Operation) -> Operation:
    assert op.parent is not None
    return op.parent.detach_op(op)
