"""Tracing: what a tile's trace unit records, the register fields that comes to, and where a sequence starts it."""

from enum import IntEnum
from typing import TYPE_CHECKING, Self

from xdsl.dialects.builtin import FlatSymbolRefAttrConstr, IndexType, IntegerAttr, StringAttr, SymbolNameConstraint
from xdsl.irdl import operand_def, opt_prop_def, prop_def, region_def, traits_def
from xdsl.traits import SymbolOpInterface

from aiekit.dialects.aie.routing import check_contents
from aiekit.dialects.aie.tiles import KIND_NAMES, TileLike, tile_like
from aiekit.dialects.aie.trace_events import MODES, Event, FieldValue, Mode, TraceEventAttr
from aiekit.dialects.aiex.fields import check_range
from aiekit.dialects.base import AieOp, BoolAttr, I32Attr, ancestor, define_op, error_at, int_attr, note_at, ops_of
from aiekit.dialects.syntax import parse_attr_dict
from aiekit.hardware.devices import LARGEST_PACKET_ID
from aiekit.hardware.events import family_of
from aiekit.hardware.kinds import Bundle, Direction, Port
from aiekit.hardware.switches import port_index

if TYPE_CHECKING:
    from xdsl.ir import Attribute
    from xdsl.parser import Parser

    from aiekit.dialects.scope import Scope

EVENT_SLOTS = 8
PORT_SLOTS = 8

_IN_TRACE = ("aie.trace",)


class TraceUnit(IntEnum):
    """Also the type in the unit's packet headers."""

    core = 0
    mem = 1
    shimtile = 2
    memtile = 3


class ComboLogic(IntEnum):
    AND = 0
    AND_NOT = 1
    OR = 2
    OR_NOT = 3


class EdgeTrigger(IntEnum):
    RISING = 1
    FALLING = 2
    BOTH = 3


class _Setting(AieOp):
    """One line of an `aie.trace`."""

    @property
    def traced(self) -> TileLike:
        trace = ancestor(self, TraceOp)
        assert trace is not None
        return tile_like(trace.tile, trace)

    def check(self, scope: Scope) -> None:
        hardware = scope.hardware
        kind = self.traced.kind_on(hardware)
        families = ["", *(family_of(hardware.architecture, kind, memory_module) for memory_module in (False, True))]
        for event in self.properties.values():
            if isinstance(event, TraceEventAttr) and not event.event:
                raise error_at(self, "an event's name cannot be empty")
            if isinstance(event, TraceEventAttr) and event.family not in families:
                raise error_at(self, f"{event.data} is not an event of a {KIND_NAMES[kind]} of {hardware.name}")


@define_op("aie.trace.mode", "custom<Mode>($mode) attr-dict", parents=_IN_TRACE)
class TraceModeOp(_Setting):
    mode = prop_def(I32Attr)
    custom_directives = (Mode,)

    def check(self, scope: Scope) -> None:
        check_range(self, "the mode", self.integer("mode"), len(MODES))


@define_op("aie.trace.event", "custom<Event>($event) (`label` `=` $label^)? attr-dict", parents=_IN_TRACE)
class TraceEventOp(_Setting):
    event = prop_def(TraceEventAttr)
    label = opt_prop_def(StringAttr)
    custom_directives = (Event,)


@define_op(
    "aie.trace.packet", "(`id` `=` $id^)? `type` `=` $type attr-dict", keywords={"type": TraceUnit}, parents=_IN_TRACE
)
class TracePacketOp(_Setting):
    id = opt_prop_def(I32Attr)
    type = prop_def(I32Attr)

    def check(self, scope: Scope) -> None:
        if not 1 <= self.integer("id", 1) <= LARGEST_PACKET_ID:
            raise error_at(self, f"a trace's packet id lies between 1 and {LARGEST_PACKET_ID}")


@define_op(
    "aie.trace.port",
    "`<` $slot `>` ` ` `port` `=` $port `channel` `=` $channel `direction` `=` $direction attr-dict",
    keywords={"port": Bundle, "direction": Direction},
    parents=_IN_TRACE,
)
class TracePortOp(_Setting):
    slot = prop_def(I32Attr)
    port = prop_def(I32Attr)
    channel = prop_def(I32Attr)
    direction = prop_def(I32Attr)

    @property
    def watched(self) -> Port:
        return Port(Bundle(self.integer("port")), self.integer("channel"))

    @property
    def is_master(self) -> bool:
        return self.integer("direction") == Direction.S2MM

    def check(self, scope: Scope) -> None:
        check_range(self, "the port slot", self.integer("slot"), PORT_SLOTS)
        tile = self.traced.position
        if tile is not None and port_index(scope.hardware, tile, self.watched, self.is_master) is None:
            side = "output" if self.is_master else "input"
            raise error_at(self, f"the switch of tile {tile} has no {side} {self.watched}")


class TraceTrigger(_Setting):
    broadcast = opt_prop_def(I32Attr)
    event = opt_prop_def(TraceEventAttr)

    def check(self, scope: Scope) -> None:
        if (self.broadcast is None) == (self.event is None):
            raise error_at(self, f"{self.name} takes exactly one of 'broadcast' and 'event'")


_TRIGGER = "(`broadcast` `=` $broadcast^)? (`event` `=` custom<Event>($event)^)? attr-dict"


@define_op("aie.trace.start", _TRIGGER, parents=_IN_TRACE)
class TraceStartEventOp(TraceTrigger):
    custom_directives = (Event,)


@define_op("aie.trace.stop", _TRIGGER, parents=_IN_TRACE)
class TraceStopEventOp(TraceTrigger):
    custom_directives = (Event,)


@define_op(
    "aie.trace.combo_event",
    "`<` $slot `>` ` ` custom<Event>($eventA) $logic custom<Event>($eventB) attr-dict",
    keywords={"logic": ComboLogic},
    parents=_IN_TRACE,
)
class TraceComboEventOp(_Setting):
    slot = prop_def(I32Attr)
    first = prop_def(TraceEventAttr, prop_name="eventA")
    logic = prop_def(I32Attr)
    second = prop_def(TraceEventAttr, prop_name="eventB")
    custom_directives = (Event,)

    def check(self, scope: Scope) -> None:
        check_range(self, "the combo slot", self.integer("slot"), 3)
        super().check(scope)
        names = self.first.event, self.second.event
        if self.integer("slot") == 2:
            if names != ("COMBO_EVENT_0", "COMBO_EVENT_1"):
                raise error_at(self, "combo slot 2 always combines COMBO_EVENT_0 with COMBO_EVENT_1")
        elif any("COMBO_EVENT" in name for name in names):
            raise error_at(self, "only slot 2 combines other combo events")


@define_op(
    "aie.trace.edge_event",
    "`<` $slot `>` ` ` `event` `=` custom<Event>($event) `trigger` `=` $trigger attr-dict",
    keywords={"trigger": EdgeTrigger},
    parents=_IN_TRACE,
)
class TraceEdgeEventOp(_Setting):
    slot = prop_def(I32Attr)
    event = prop_def(TraceEventAttr)
    trigger = prop_def(I32Attr)
    custom_directives = (Event,)

    def check(self, scope: Scope) -> None:
        check_range(self, "the edge slot", self.integer("slot"), 2)
        super().check(scope)
        if "EDGE_DETECTION_EVENT" in self.event.event or "COMBO_EVENT" in self.event.event:
            raise error_at(self, "an edge detector watches a plain event, not an edge or combo event")


@define_op("aie.trace", "$sym_name `(` $tile `)` $body attr-dict", parents=("aie.device",), implicit_end=True)
class TraceOp(AieOp):
    tile = operand_def(IndexType)
    sym_name = prop_def(SymbolNameConstraint())
    body = region_def("single_block")
    traits = traits_def(SymbolOpInterface())

    @property
    def packet(self) -> TracePacketOp | None:
        return next(iter(ops_of(self.body.block, TracePacketOp)), None)

    def check(self, scope: Scope) -> None:
        tile_like(self.tile, self)
        count = len(ops_of(self.body.block, TraceEventOp))
        if count > EVENT_SLOTS:
            raise error_at(self, f"a trace unit records at most {EVENT_SLOTS} events, not {count}")
        slots: dict[tuple[str, int], AieOp] = {}
        for op in ops_of(self.body.block, _Setting):
            if "slot" in op.properties and (first := slots.setdefault((op.name, op.integer("slot")), op)) is not op:
                one, other = (first, op) if isinstance(op, TracePortOp) else (op, first)
                raise error_at(one, f"slot {op.integer('slot')} is used twice", note_at(other, "its other use is here"))


@define_op(
    "aie.trace.reg",
    "`register` `=` $reg_name (`field` `=` $field^)? `value` `=` custom<FieldValue>($value) (`mask` `=` $mask^)?"
    " (`comment` `=` $comment^)? attr-dict",
    parents=("aie.trace.config",),
)
class TraceRegOp(AieOp):
    reg_name = prop_def(StringAttr)
    field = opt_prop_def(StringAttr)
    value = prop_def(IntegerAttr | StringAttr | TraceEventAttr)
    mask = opt_prop_def(I32Attr)
    comment = opt_prop_def(StringAttr)
    custom_directives = (FieldValue,)


@define_op(
    "aie.trace.config",
    "$sym_name `(` $tile `)` (`packet_type` `=` $packet_type^)? $body attr-dict",
    keywords={"packet_type": TraceUnit},
    parents=("aie.device",),
    implicit_end=True,
)
class TraceConfigOp(AieOp):
    tile = operand_def(IndexType)
    sym_name = prop_def(SymbolNameConstraint())
    packet_type = opt_prop_def(I32Attr)
    body = region_def("single_block")
    traits = traits_def(SymbolOpInterface())

    def check(self, scope: Scope) -> None:
        check_contents(self, TraceRegOp)


_OLDER_TRACE_ARGUMENT = 4
_MOST_ARGUMENTS = 256


@define_op("aie.trace.host_config", parents=("aie.runtime_sequence",))
class TraceHostConfigOp(AieOp):
    buffer_size = prop_def(I32Attr)
    reuse_output_buffer = prop_def(BoolAttr, default_value=int_attr(0, 1))
    routing = prop_def(I32Attr, default_value=int_attr(0))
    egress_shim_col = prop_def(I32Attr, default_value=int_attr(0))
    arg_idx = opt_prop_def(I32Attr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        """Until July 2026: `buffer_size = 8192 arg_idx = 4 routing = single`, where argument -1 is the last's end."""
        properties: dict[str, Attribute] = {}
        for name in ("buffer_size", "arg_idx", "routing", "egress_shim_col"):
            if parser.parse_optional_keyword(name):
                parser.parse_punctuation("=")
                is_single = name == "routing" and parser.parse_keyword("single")
                properties[name] = int_attr(0 if is_single else parser.parse_integer(allow_boolean=False))
        if properties:
            properties.setdefault("arg_idx", int_attr(_OLDER_TRACE_ARGUMENT))
        attributes = parse_attr_dict(parser, cls, properties)
        return cls.create(properties=properties, attributes=attributes)

    def check(self, scope: Scope) -> None:
        if self.integer("routing"):
            raise error_at(self, "the only 'routing' is 0, which sends all traces to a single shim tile")
        if self.integer("buffer_size") <= 0:
            raise error_at(self, "'buffer_size' must be positive")
        if not -1 <= self.integer("arg_idx") < _MOST_ARGUMENTS:
            raise error_at(self, "'arg_idx' must be the number of a host buffer, or -1 for the end of the last")
        if self.integer("egress_shim_col") < 0:
            raise error_at(self, "'egress_shim_col' cannot be negative")


@define_op("aie.trace.start_config", "$trace_config attr-dict")
class TraceStartConfigOp(AieOp):
    trace_config = prop_def(FlatSymbolRefAttrConstr)
