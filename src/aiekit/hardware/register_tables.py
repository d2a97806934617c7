"""The registers of npu1 and npu2 tiles, as families that repeat at a stride.

Names are those of AMD's register reference, which `aie.trace.reg` also uses. A core tile has two modules, the core's
and the memory's, and the other tiles have one. Most blocks (timers, trace, DMA channels, the switch) are the same
design placed at another base, so each is described once. `registers` is the module that answers questions about them.
"""

from collections.abc import Iterator
from typing import NamedTuple

from aiekit.hardware.kinds import Bundle, Port, TileKind
from aiekit.hardware.switches import RULES_PER_PORT, register_ports


class Family(NamedTuple):
    name: str  # "{}" stands for the member's number
    base: int
    fields: str  # NAME:LOW-HIGH or NAME:BIT, separated by spaces
    members: int = 1
    stride: int = 4
    reset: int = 0


DESCRIPTOR_STRIDE = 0x20

_PACKET = "Enable_Packet:30 Out_Of_Order_BD_ID:24-29 Packet_ID:19-23 Packet_Type:16-18"
_CHAIN_AND_LOCKS = (
    "TLAST_Suppress:31 Next_BD:27-30 Use_Next_BD:26 Valid_BD:25 Lock_Rel_Value:18-24 Lock_Rel_ID:13-16"
    " Lock_Acq_Enable:12 Lock_Acq_Value:5-11 Lock_Acq_ID:0-3"
)
DESCRIPTOR_WORDS = {
    TileKind.CoreTile: (
        "Base_Address:14-27 Buffer_Length:0-13",
        f"Enable_Compression:31 {_PACKET}",
        "D1_Stepsize:13-25 D0_Stepsize:0-12",
        "D1_Wrap:21-28 D0_Wrap:13-20 D2_Stepsize:0-12",
        "Iteration_Current:19-24 Iteration_Wrap:13-18 Iteration_Stepsize:0-12",
        _CHAIN_AND_LOCKS,
    ),
    TileKind.MemTile: (
        "Enable_Packet:31 Packet_Type:28-30 Packet_ID:23-27 Out_Of_Order_BD_ID:17-22 Buffer_Length:0-16",
        "D0_Zero_Before:26-31 Next_BD:20-25 Use_Next_BD:19 Base_Address:0-18",
        "TLAST_Suppress:31 D0_Wrap:17-26 D0_Stepsize:0-16",
        "D1_Zero_Before:27-31 D1_Wrap:17-26 D1_Stepsize:0-16",
        "Enable_Compression:31 D2_Zero_Before:27-30 D2_Wrap:17-26 D2_Stepsize:0-16",
        "D2_Zero_After:28-31 D1_Zero_After:23-27 D0_Zero_After:17-22 D3_Stepsize:0-16",
        "Iteration_Current:23-28 Iteration_Wrap:17-22 Iteration_Stepsize:0-16",
        "Valid_BD:31 Lock_Rel_Value:24-30 Lock_Rel_ID:16-23 Lock_Acq_Enable:15 Lock_Acq_Value:8-14 Lock_Acq_ID:0-7",
    ),
    TileKind.ShimNOCTile: (
        "Buffer_Length:0-31",
        "Base_Address_Low:2-31",
        f"{_PACKET} Base_Address_High:0-15",
        "Secure_Access:30 D0_Wrap:20-29 D0_Stepsize:0-19",
        "Burst_Length:30-31 D1_Wrap:20-29 D1_Stepsize:0-19",
        "SMID:28-31 AxCache:24-27 AxQoS:20-23 D2_Stepsize:0-19",
        "Iteration_Current:26-31 Iteration_Wrap:20-25 Iteration_Stepsize:0-19",
        _CHAIN_AND_LOCKS,
    ),
}

OUTPUT_FIELDS = "Master_Enable:31 Packet_Enable:30 Drop_Header:7 Configuration:0-6"
INPUT_FIELDS = "Slave_Enable:31 Packet_Enable:30"
RULE_FIELDS = "id:24-28 mask:16-20 enable:8 msel:4-5 arbit:0-2"

_ISOLATION = "Isolate_From_East:3 Isolate_From_North:2 Isolate_From_West:1 Isolate_From_South:0"
_CLOCKS = "DMA_Adaptive_Clock_Gate:5 Stream_Switch_Adaptive_Clock_Gate:4 Stream_Switch_Clock_Enable:0"


def _port_name(kind: TileKind, port: Port, separator: str) -> str:
    if port.bundle is Bundle.Trace:
        return ("AIE_Trace", "Mem_Trace")[port.channel] if kind is TileKind.CoreTile else "Trace"
    single = {Bundle.Core: "AIE_Core0", Bundle.TileControl: "Tile_Ctrl"}
    return single.get(port.bundle) or f"{port.bundle.name}{separator}{port.channel}"


def output_ports(kind: TileKind) -> Iterator[tuple[Port, Family]]:
    for index, port in enumerate(register_ports(False, kind, True)):
        name = f"Stream_Switch_Master_Config_{_port_name(kind, port, '')}"
        yield port, Family(name, _switch_base(kind) + 4 * index, OUTPUT_FIELDS)


def input_ports(kind: TileKind) -> Iterator[tuple[Port, Family, Family]]:
    """Each input port with its own register and its packet rules."""
    base = _switch_base(kind)
    for index, port in enumerate(register_ports(False, kind, False)):
        name = _port_name(kind, port, "_")
        rules = Family(f"Stream_Switch_Slave_{name}_Slot{{}}", base + 0x200 + 0x10 * index, RULE_FIELDS, RULES_PER_PORT)
        yield port, Family(f"Stream_Switch_Slave_Config_{name}", base + 0x100 + 4 * index, INPUT_FIELDS), rules


def _switch_base(kind: TileKind) -> int:
    return 0xB0000 if kind is TileKind.MemTile else 0x3F000


def _switch(kind: TileKind) -> Iterator[Family]:
    base = _switch_base(kind)
    yield from (config for _, config in output_ports(kind))
    for _, config, rules in input_ports(kind):
        yield from (config, rules)
    for n in (0, 2):
        turns = f"Packet_Count_{n + 1}:24-29 Slave_ID_{n + 1}:16-20 Packet_Count_{n}:8-13 Slave_ID_{n}:0-4"
        yield Family(
            f"Stream_Switch_Deterministic_Merge_arb{{}}_slave{n}_{n + 1}", base + 0x800 + 2 * n, turns, 2, 0x10
        )
    yield Family("Stream_Switch_Deterministic_Merge_arb{}_ctrl", base + 0x808, "Enable:0", 2, 0x10)
    for half in (0, 1):
        watched = (
            f"Port_{4 * half + n}_Master_Slave:{8 * n + 5} Port_{4 * half + n}_ID:{8 * n}-{8 * n + 4}" for n in range(4)
        )
        yield Family(f"Stream_Switch_Event_Port_Selection_{half}", base + 0xF00 + 4 * half, " ".join(watched))
    yield Family(
        f"{'' if kind == TileKind.ShimNOCTile else 'Tile_'}Control_Packet_Handler_Status",
        base + 0xF30,
        "Tlast_Error:3 SLVERR_On_Access:2 Second_Header_Parity_Error:1 First_Header_Parity_Error:0",
    )
    yield Family("Stream_Switch_Adaptive_Clock_Gate_Abort_Period", base + 0xF38, "Abort_Period:0-3", reset=7)


def _dma(kind: TileKind, descriptors: int, control: int, status: tuple[int, int]) -> Iterator[Family]:
    shim, large = kind == TileKind.ShimNOCTile, kind == TileKind.MemTile
    channels, count, id_bits = (6, 48, 6) if large else (2, 16, 4)
    for word, fields in enumerate(DESCRIPTOR_WORDS[kind]):
        yield Family(f"DMA_BD{{}}_{word}", descriptors + 4 * word, fields, count, DESCRIPTOR_STRIDE)
    queue = f"Enable_Token_Issue:31 Repeat_Count:16-23 Start_BD_ID:0-{id_bits - 1}"
    state = (
        f"Cur_BD:24-{23 + id_bits} Task_Queue_Size:20-22 Channel_Running:19 Task_Queue_Overflow:18"
        " Error_BD_Invalid:11 Stalled_Lock_Rel:3 Stalled_Lock_Acq:2 Status:0-1"
    )
    directions = (
        ("S2MM", "FoT_Mode:16-17 Enable_Out_of_Order:3", "Decompression_Enable", "Stalled_Stream_Starvation"),
        ("MM2S", "", "Compression_Enable", "Stalled_Stream_Backpressure"),
    )
    for n, (direction, modes, compression, stall) in enumerate(directions):
        base = control + 8 * channels * n
        low_bits = "Pause_Stream:2 Pause_Mem:1" if shim else f"{compression}:4 Reset:1"
        yield Family(f"DMA_{direction}_{{}}_Ctrl", base, f"{modes} Controller_ID:8-15 {low_bits}", channels, 8)
        yield Family(f"DMA_{direction}_{{}}_{'Task' if shim else 'Start'}_Queue", base + 4, queue, channels, 8)
        yield Family(f"DMA_{direction}_Status_{{}}", status[n], f"{state} {stall}:4", channels)


def _locks(base: int, count: int, watched: int) -> Iterator[Family]:
    yield Family("Lock{}_value", base, "Lock_value:0-5", count, 0x10)
    select = f"Lock_Select:16-{14 + count.bit_length()} Lock_Value:0-5"
    yield Family("Locks_Event_Selection_{}", base + 0x10 * count, select, watched, reset=0x3F)


def _event_slots(bits: int, *names: str) -> str:
    """Fields that each hold an event number, one to a byte from the lowest. An empty name leaves a byte out."""
    return " ".join(f"{name}:{8 * n}-{8 * n + bits - 1}" for n, name in enumerate(names) if name)


def _counters(base: int, bits: int, count: int, control: str = "Performance_Control") -> Iterator[Family]:
    for pair in range(count // 2):
        edges = (f"Cnt{n}_{edge}_Event" for n in (2 * pair, 2 * pair + 1) for edge in ("Start", "Stop"))
        yield Family(f"{control}{pair}", base + 4 * pair, _event_slots(bits, *edges))
    yield Family(f"{control}{count // 2}", base + 8, _event_slots(bits, *(f"Cnt{n}_Reset_Event" for n in range(count))))
    yield Family("Performance_Counter{}", base + 0x20, "Value:0-31", count)
    yield Family("Performance_Counter{}_Event_Value", base + 0x80, "Counter_Event_Value:0-31", count)


def _events(base: int, bits: int, networks: tuple[str, ...], broadcast: str = "", mode: str = "") -> Iterator[Family]:
    """A module's timer, event logic and trace unit. `networks` are its broadcast switches."""
    yield Family("Timer_Control", base, "Reset:31 " + _event_slots(bits, "", "Reset_Event"))
    yield Family("Event_Generate", base + 0x08, _event_slots(bits, "Event"))
    yield Family("Event_Broadcast{}" + broadcast, base + 0x10, _event_slots(bits, "Event"), 16)
    blocks = (
        f"Event_Broadcast{network}_Block_{side}" for network in networks for side in ("South", "West", "North", "East")
    )
    for n, block in enumerate(blocks):
        for word, (suffix, field) in enumerate((("Set", "Set"), ("Clr", "Clear"), ("Value", "Value"))):
            yield Family(f"{block}_{suffix}", base + 0x50 + 0x10 * n + 4 * word, f"{field}:0-15")
    yield Family(
        "Trace_Control0", base + 0xD0, _event_slots(bits, "", "", "Trace_Start_Event", "Trace_Stop_Event") + mode
    )
    yield Family("Trace_Control1", base + 0xD4, "Packet_Type:12-14 ID:0-4")
    yield Family("Trace_Status", base + 0xD8, "State:8-9 Mode:0-2")
    for half in (0, 1):
        traced = _event_slots(bits, *(f"Trace_Event{4 * half + n}" for n in range(4)))
        yield Family(f"Trace_Event{half}", base + 0xE0 + 4 * half, traced)
    for n, half_name in enumerate(("Low", "High")):
        trigger = f"Timer_Trig_Event_{half_name}_Value"
        yield Family(trigger, base + 0xF0 + 4 * n, f"TimerTrig{half_name}:0-31", reset=0xFFFFFFFF)
        yield Family(f"Timer_{half_name}", base + 0xF8 + 4 * n, f"Timer{half_name}:0-31")
    yield Family("Event_Status{}", base + 0x200, "Status:0-31", 4 if bits == 7 else 6)
    yield Family("Combo_event_inputs", base + 0x400, _event_slots(bits, "eventA", "eventB", "eventC", "eventD"))
    yield Family("Combo_event_control", base + 0x404, "combo2:16-17 combo1:8-9 combo0:0-1")
    edges = (
        f"Edge_Detection_{n}_Trigger_Falling:{16 * n + 10} Edge_Detection_{n}_Trigger_Rising:{16 * n + 9} "
        for n in (0, 1)
    )
    sources = _event_slots(bits, "Edge_Detection_Event_0", "", "Edge_Detection_Event_1")
    yield Family("Edge_Detection_event_control", base + 0x408, "".join(edges) + sources)


def _event_groups(base: int, groups: str) -> Iterator[Family]:
    """Each NAME:N is a group of N events, all of which count until the register says otherwise."""
    for n, group in enumerate(groups.split()):
        name, size = group.split(":")
        yield Family(f"Event_Group_{name}_Enable", base + 4 * n, f"Enable:0-{int(size) - 1}", reset=2 ** int(size) - 1)


def core_module(npu2: bool) -> Iterator[Family]:
    for n, name in enumerate(("PC", "FC", "SP", "LR", "LS")):
        yield Family(f"Core_{name}", (0x30E00 if npu2 else 0x31100) + 0x10 * n, "Register_Value:0-19")
    yield from _counters(0x31500, 7, 4)
    yield Family("Core_Control", 0x32000, "Reset:1 Enable:0", reset=2)
    yield Family("Core_Status", 0x32004, "Core_Done:20 Error_Halt:19 Debug_Halt:16 Reset:1 Enable:0", reset=2)
    yield Family(
        "Enable_Events",
        0x32008,
        "Disable_Event_occurred:15 Disable_Event:8-14 Enable_Event_occurred:7 Enable_Event:0-6",
    )
    yield Family("Reset_Event", 0x3200C, "Reset_Event:0-6")
    yield Family("Debug_Control0", 0x32010, "Single_Step_Count:2-5 Debug_Halt_Bit:0")
    debug = ("Resume_Core_Event", "SingleStep_Core_Event", "Halt_Core_Event0", "Halt_Core_Event1")
    yield Family("Debug_Control1", 0x32014, _event_slots(7, *(f"Debug_{name}" for name in debug)))
    yield Family("Debug_Control2", 0x32018, "Stream_Stall_Halt:3 Lock_Stall_Halt:2 Memory_Stall_Halt:1 PC_Event_Halt:0")
    yield Family("PC_Event{}", 0x32020, "Valid:31 PC_Address:0-13", 4)
    yield Family("Error_Halt_Control", 0x32030, "Error_Halt:0")
    yield Family("Error_Halt_Event", 0x32034, "Error_Halt_Core_Event:0-6")
    yield Family("Core_Processor_Bus", 0x32038, "SLVERR_On_Access:2 Enable:0")
    yield from _events(0x34000, 7, ("",), mode=" Mode:0-1")
    groups = (
        "0:12 PC:6 Core_Stall:9 Core_Program_Flow:13 Errors0:25 Errors1:25 Stream_Switch:32 Broadcast:16 User_Event:4"
    )
    yield from _event_groups(0x34500, groups)
    yield Family("Tile_Control", 0x60020 if npu2 else 0x36030, _ISOLATION, reset=0xF)
    yield Family("Accumulator_Control", 0x36060, "Output:1 Input:0")
    yield Family("Memory_Control", 0x36070, "Memory_Zeroisation:0")
    yield from _switch(TileKind.CoreTile)
    clocks = f"{_CLOCKS} Core_Module_Clock_Enable:2 Memory_Module_Clock_Enable:1"
    yield Family("Module_Clock_Control", 0x60000, clocks, reset=0x37)
    yield Family("Module_Reset_Control", 0x60010, "Core_Module_Reset:2 Memory_Module_Reset:1 Stream_Switch_Reset:0")


def memory_module(npu2: bool) -> Iterator[Family]:
    yield from _counters(0x11000, 7, 2)
    yield from _events(0x14000, 7, ("",))
    yield Family(
        "WatchPoint{}",
        0x14100,
        "Read_Access:31 Write_Access:30 AXI_Access:29 DMA_Access:28 East_Access:27 North_Access:26 West_Access:25"
        " South_Access:24 " + ("WriteStrobeMask:16-23 Address:0-10" if npu2 else "WriteStrobes:20-23 Address:4-15"),
        2,
    )
    yield from _event_groups(
        0x14500, "0:10 Watchpoint:2 DMA:24 Lock:32 Memory_Conflict:8 Error:16 Broadcast:16 User_Event:4"
    )
    yield Family("Memory_Control", 0x16010, "Memory_Zeroisation:0")
    yield from _dma(TileKind.CoreTile, 0x1D000, 0x1DE00, (0x1DF00, 0x1DF10))
    yield from _locks(0x1F000, 16, 8)


def memory_tile(npu2: bool) -> Iterator[Family]:
    yield from _counters(0x91000, 8, 4)
    yield from _events(0x94000, 8, ("_A", "_B"))
    yield Family(
        "WatchPoint{}",
        0x94100,
        "Read_Access:29 Write_Access:28 AXI_Access:27 DMA_Access:26 East_Access:25 West_Access:24 "
        + ("WriteStrobeMask:16-23 Address:0-13" if npu2 else "WriteStrobes:20-23 Address:4-18"),
        4,
    )
    groups = (
        f"0:12 Watchpoint:4 DMA:24 Lock:32 Stream_Switch:32 Memory_Conflict:{8 if npu2 else 16} Error:12 Broadcast:16"
    )
    yield from _event_groups(0x94500, groups + " User_Event:2")
    yield Family("Tile_Control", 0xFFF20 if npu2 else 0x96030, _ISOLATION, reset=0xF)
    yield Family("Memory_Control", 0x96048, "Memory_Interleaving:1 Memory_Zeroisation:0", reset=2)
    yield from _dma(TileKind.MemTile, 0xA0000, 0xA0600, (0xA0660, 0xA0680))
    watched = "MM2S_Sel1_Channel:24-26 MM2S_Sel0_Channel:16-18 S2MM_Sel1_Channel:8-10 S2MM_Sel0_Channel:0-2"
    yield Family("DMA_Event_Channel_Selection", 0xA06A0, watched)
    if npu2:
        yield Family("DMA_MM2S_{}_Constant_Pad_Value", 0xA06E0, "Value:0-31", 6)
    yield from _switch(TileKind.MemTile)
    yield from _locks(0xC0000, 64, 8)
    yield Family("Module_Clock_Control", 0xFFF00, f"{_CLOCKS} Memory_Module_Clock_Enable:1", reset=0x33)
    yield Family("Module_Reset_Control", 0xFFF10, "Memory_Reset:1 Stream_Switch_Reset:0")


def shim_tile(npu2: bool) -> Iterator[Family]:
    yield from _locks(0x14000, 16, 6)
    yield from _dma(TileKind.ShimNOCTile, 0x1D000, 0x1D200, (0x1D220, 0x1D228))
    yield Family("Mux_Config", 0x1F000, "South7:14-15 South6:12-13 South3:10-11 South2:8-9")
    yield Family("Demux_Config", 0x1F004, "South5:10-11 South4:8-9 South3:6-7 South2:4-5")
    yield from _counters(0x31000, 7, 2, "Performance_Ctrl")
    yield from _events(0x34000, 7, ("_A", "_B"), broadcast="_A")
    yield from _event_groups(0x34500, "0:10 DMA_Activity:24 Lock:24 Errors:12 Stream_Switch:32 Broadcast_A:16")
    yield Family("Tile_Control", 0xFFF40 if npu2 else 0x36030, _ISOLATION, reset=0xF)
    yield from _switch(TileKind.ShimNOCTile)
    yield Family(
        "Module_Clock_Control_0", 0xFFF00, f"{_CLOCKS} CTE_Clock_Enable:3 PL_Interface_Clock_Enable:1", reset=0x3B
    )
    yield Family("Module_Clock_Control_1", 0xFFF04, "NoC_Module_Clock_Enable:0", reset=1)
    yield Family("Module_Reset_Control_0", 0xFFF10, "CTE_Module_Reset:3 PL_Interface_Reset:1 Stream_Switch_Reset:0")
    yield Family("Module_Reset_Control_1", 0xFFF14, "NoC_Module_Reset:0")
    yield Family("Column_Clock_Control", 0xFFF20, "Clock_Buffer_Enable:0")
    yield Family("Column_Reset_Control", 0xFFF28, "Reset:0")
