"""Remove the controller's commands, which are no part of any core's program."""

from xdsl.dialects.builtin import ModuleOp

from aiekit.dialects.base import erase, walk

_NPU_OPS = (
    *("dma_memcpy_nd", "dma_wait", "push_queue", "rtp_write", "write32", "sync", "writebd", "address_patch"),
    *("preempt", "create_scratchpad", "update_from_scratchpad"),
)
_REMOVED = {f"aiex.npu.{name}" for name in _NPU_OPS} | {
    "aiex.scratchpad_parameter",
    "aiex.sync_scratchpad_parameters_from_host",
}


def run(module: ModuleOp) -> None:
    for op in walk(module):
        if op.name in _REMOVED:
            erase(op)
