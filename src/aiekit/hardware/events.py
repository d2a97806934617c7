"""The events that each module of a tile can signal, by name.

Events are numbered in runs. A run is written as its first number and its names, in which `{a,b}` and `{0..3}` expand as
in a shell.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache

from aiekit.hardware.kinds import Architecture, TileKind

_GENERAL = "NONE TRUE GROUP_0 TIMER_SYNC TIMER_VALUE_REACHED"
_PORTS = "GROUP_STREAM_SWITCH " + " ".join(f"PORT_{{IDLE,RUNNING,STALLED,TLAST}}_{port}" for port in range(8))
_BROADCASTS = "GROUP_BROADCAST BROADCAST_{0..15} GROUP_USER_EVENT"
_SHIM_BROADCASTS = "GROUP_BROADCAST_A BROADCAST_A_{0..15}"
_ECC = "ECC_ERROR_{SCRUB_CORRECTED,SCRUB_2BIT,1BIT,2BIT}"
_AXI = "AXI_MM_{DECODE_NSU_ERROR,SLAVE_NSU_ERROR,UNSUPPORTED_TRAFFIC,UNSECURE_ACCESS_IN_SECURE_MODE,BYTE_STROBE_ERROR}"
_DMA_ERRORS = "DMA_{S2MM,MM2S}_{0,1}_ERROR"
_LATER_ERRORS = "LOCK_ERROR DMA_TASK_TOKEN_STALL"
_EDGES = "EDGE_DETECTION_EVENT_{0,1}"

_CORE = {
    0: f"{_GENERAL} PERF_CNT_{{0..3}} COMBO_EVENT_{{0..3}}",
    15: "GROUP_PC_EVENT PC_{0..3} PC_RANGE_{0_1,2_3} GROUP_STALL {MEMORY,STREAM,CASCADE,LOCK}_STALL",
    27: "DEBUG_HALTED ACTIVE DISABLED ECC_{ERROR,SCRUBBING}_STALL GROUP_PROGRAM_FLOW INSTR_EVENT_{0,1}",
    35: "INSTR_{CALL,RETURN,VECTOR,LOAD,STORE} INSTR_{STREAM,CASCADE}_{GET,PUT} INSTR_LOCK_{ACQUIRE,RELEASE}_REQ",
    46: "GROUP_ERRORS_{0,1}",
    55: "PM_REG_ACCESS_FAILURE {STREAM_PKT_PARITY,CONTROL_PKT,AXI_MM_SLAVE,INSTR_DECOMPRSN}_ERROR",
    60: f"DM_ADDRESS_OUT_OF_RANGE PM_{_ECC} PM_ADDRESS_OUT_OF_RANGE {{DM,LOCK}}_ACCESS_TO_UNAVAILABLE",
    73: f"{_PORTS} {_BROADCASTS} USER_EVENT_{{0..3}}",
}
_TWO_COUNTERS = {0: f"{_GENERAL} PERF_CNT_{{0,1}} COMBO_EVENT_{{0..3}}"}
_MEMORY = {
    **_TWO_COUNTERS,
    15: "GROUP_WATCHPOINT WATCHPOINT_{0,1}",
    76: "GROUP_MEMORY_CONFLICT CONFLICT_DM_BANK_{0..7}",
    86: f"GROUP_ERRORS DM_{_ECC} DM_PARITY_ERROR_BANK_{{2..7}} {_DMA_ERRORS}",
    106: f"{_BROADCASTS} USER_EVENT_{{0..3}}",
}


def _dma(*states: str, channels: str = "{0,1}") -> str:
    return "GROUP_DMA_ACTIVITY " + " ".join(f"DMA_{{S2MM,MM2S}}_{channels}_{state}" for state in states)


def _tasks(channels: str = "{0,1}") -> str:
    waits = [("S2MM", "STREAM_STARVATION"), ("MM2S", "STREAM_BACKPRESSURE")]
    waits += ("S2MM", "MEMORY_BACKPRESSURE"), ("MM2S", "MEMORY_STARVATION")
    progress = _dma("START_TASK", "FINISHED_BD", "FINISHED_TASK", "STALLED_LOCK", channels=channels)
    return " ".join([progress, *(f"DMA_{direction}_{channels}_{wait}" for direction, wait in waits)])


def _locks(locks: str) -> str:
    return f"GROUP_LOCK LOCK_{locks}_{{ACQ_EQ,ACQ_GE,REL,EQUAL_TO_VALUE}}"


_AIE1_STATES = ("START_BD", "FINISHED_BD", "GO_TO_IDLE", "STALLED_LOCK_ACQUIRE")
_AIE1 = {
    "Core": {
        **_CORE,
        48: "{SRS,UPS}_SATURATE FP_{OVERFLOW,UNDERFLOW,INVALID,DIV_BY_ZERO} TLAST_IN_WSS_WORDS_0_2",
        68: "INSTR_EVENT_{2,3}",
    },
    "Mem": {**_MEMORY, 20: _dma(*_AIE1_STATES, "MEMORY_CONFLICT"), 43: "GROUP_LOCK LOCK_{0..15}_{ACQ,REL}"},
    "ShimTile": {
        **_TWO_COUNTERS,
        11: f"{_dma(*_AIE1_STATES)} GROUP_LOCK LOCK_{{0..15}}_{{ACQUIRED,RELEASED}}",
        61: f"GROUP_ERRORS AXI_MM_SLAVE_TILE_ERROR CONTROL_PKT_ERROR {_AXI} {_DMA_ERRORS}",
        73: f"{_PORTS} {_SHIM_BROADCASTS} GROUP_USER_EVENT USER_EVENT_{{0..3}}",
    },
}
_AIE2 = {
    "Core": {
        **_CORE,
        13: _EDGES,
        48: "{SRS,UPS}_OVERFLOW FP_HUGE INT_FP_0 FP_INVALID FP_INF",
        68: "INSTR_WARNING INSTR_ERROR",
        70: "DECOMPRESSION_UNDERFLOW",
        71: "STREAM_SWITCH_PORT_PARITY_ERROR PROCESSOR_BUS_ERROR",
    },
    "Mem": {
        **_MEMORY,
        11: _EDGES,
        18: f"{_tasks()} GROUP_LOCK",
        **{44 + 4 * n: f"LOCK_SEL{n}_ACQ_{{EQ,GE}} LOCK_{n}_REL LOCK_SEL{n}_EQUAL_TO_VALUE" for n in range(8)},
        101: _LATER_ERRORS,
    },
    "ShimTile": {
        **_TWO_COUNTERS,
        11: f"{_EDGES} {_tasks()} {_locks('{0..5}')}",
        63: f"GROUP_ERRORS {{AXI_MM_SLAVE,CONTROL_PKT,STREAM_SWITCH_PARITY}}_ERROR {_AXI} DMA_{{S2MM,MM2S}}_ERROR",
        74: f"{_LATER_ERRORS} {_PORTS} {_SHIM_BROADCASTS} USER_EVENT_{{0,1}}",
    },
    "MemTile": {
        0: f"{_GENERAL} PERF_CNT{{0..3}}_EVENT COMBO_EVENT_{{0..3}} {_EDGES} GROUP_WATCHPOINT WATCHPOINT_{{0..3}}",
        20: f"{_tasks('SEL{0,1}')} {_locks('SEL{0..7}')} {_PORTS} GROUP_MEMORY_CONFLICT CONFLICT_DM_BANK_{{0..15}}",
        128: f"GROUP_ERRORS DM_{_ECC} DMA_{{S2MM,MM2S}}_ERROR",
        135: f"{{STREAM_SWITCH_PARITY,STREAM_PKT,CONTROL_PKT,AXI_MM_SLAVE}}_ERROR {_LATER_ERRORS}",
        141: f"{_BROADCASTS} USER_EVENT_{{0,1}}",
    },
}
_AIE2P = {**_AIE2, "Core": {**_AIE2["Core"], 70: "SPARSITY_OVERFLOW"}}

_GENERATIONS = {
    Architecture.AIE1: ("AIE", _AIE1),
    Architecture.AIE2: ("AIE2", _AIE2),
    Architecture.AIE2p: ("AIE2P", _AIE2P),
}

# Each family is one module's events on one architecture, under the name that qualifies them in MLIR.
FAMILIES = {
    f"{module}Event{suffix}": runs for suffix, modules in _GENERATIONS.values() for module, runs in modules.items()
}


def family_of(architecture: Architecture, kind: TileKind, memory_module: bool = False) -> str | None:
    """The family of a tile's events. In a core tile, `memory_module` chooses between the two modules."""
    if architecture not in _GENERATIONS:
        return None
    modules = {TileKind.CoreTile: "Mem" if memory_module else "Core", TileKind.MemTile: "MemTile"}
    return f"{modules.get(kind, 'ShimTile')}Event{_GENERATIONS[architecture][0]}"


def _expand(pattern: str) -> Iterator[str]:
    braces = re.search(r"\{(?:(\d+)\.\.(\d+)|(.*?))\}", pattern)
    if braces is None:
        yield pattern
        return
    for choice in braces[3].split(",") if braces[3] else range(int(braces[1]), int(braces[2]) + 1):
        yield from _expand(f"{pattern[: braces.start()]}{choice}{pattern[braces.end() :]}")


@cache
def events_of(family: str) -> Mapping[str, int]:
    """The number of each event."""
    return {
        name: number
        for first, run in FAMILIES[family].items()
        for number, name in enumerate((name for pattern in run.split() for name in _expand(pattern)), first)
    }
