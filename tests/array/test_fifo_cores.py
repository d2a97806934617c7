"""Rewritten cores against a plain model of a FIFO, for random programs of acquires, releases and control flow."""

from itertools import count, cycle

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import device_text, error_of, line_with, lowered, opt, read
from support.core_trace import trace

from aiekit.array.fifos import lower_fifos
from aiekit.diagnostics import collect_warnings
from aiekit.dialects.printer import print_module

LOWER = "aie-objectFifo-stateful-transform"
UNROLL = "aie-objectFifo-unroll"
OBJECT = "memref<4xi32>"
VIEW = f"!aie.objectfifosubview<{OBJECT}>"
PORTS = {"in": "Consume", "out": "Produce"}
EVENTS = 600


def design(body, depths=(2, 2), device="npu2", repeats=1, core_attributes=""):
    """The core at (2, 3) consumes @in from shared memory, and produces @out for a DMA."""
    repeat = f"{{repeat_count = {repeats} : i32}}" if repeats > 1 else ""
    return device_text(
        f"""
        %below = aie.tile(2, 2)
        %here = aie.tile(2, 3)
        %far = aie.tile(0, 5)
        aie.objectfifo @in(%below, {{%here}}, {depths[0]} : i32) : !aie.objectfifo<{OBJECT}>
        aie.objectfifo @out(%here, {{%far}}, [{depths[1]}, 1]) {repeat} : !aie.objectfifo<{OBJECT}>
        func.func private @use({OBJECT})
        func.func private @flag() -> i1
        func.func private @number() -> index
        aie.core(%here) {{
          {" ".join(f"%c{value} = arith.constant {value} : index" for value in range(24))}
          {body}
          aie.end
        }} {core_attributes}""",
        device,
    )


def core_of(module):
    return next(op for op in module.walk() if op.name == "aie.core")


def spell(program, names):
    lines = []
    for kind, *rest in program:
        n = next(names)
        if kind == "step":
            fifo, taken, given_back, direct = rest
            objects = [f"%o{n}_{place}" for place in range(taken)]
            acquire = f"aie.objectfifo.acquire @{fifo}({PORTS[fifo]}, {taken})"
            if direct:
                lines.append(f"{', '.join(objects)} = {acquire} : {', '.join([OBJECT] * taken)}")
            else:
                lines.append(f"%v{n} = {acquire} : {VIEW}")
                access = "aie.objectfifo.subview.access"
                lines += [f"{o} = {access} %v{n}[{place}] : {VIEW} -> {OBJECT}" for place, o in enumerate(objects)]
            lines += [f"func.call @use({o}) : ({OBJECT}) -> ()" for o in objects]
            lines += [f"aie.objectfifo.release @{fifo}({PORTS[fifo]}, {given_back})"] * bool(given_back)
        elif kind == "for":
            start, stop, step, body = rest
            lines.append(f"%n{n} = func.call @number() : () -> index" if stop is None else "")
            end = f"%n{n}" if stop is None else f"%c{stop}"
            lines += [f"scf.for %i{n} = %c{start} to {end} step %c{step} {{", spell(body, names), "}"]
        elif kind == "if":
            lines += [f"%f{n} = func.call @flag() : () -> i1", f"scf.if %f{n} {{"]
            lines += [spell(rest[0], names), "} else {", spell(rest[1], names), "}"]
        else:
            lines += ["scf.while : () -> () {", spell(rest[0], names), f"%f{n} = func.call @flag() : () -> i1"]
            lines += [f"scf.condition(%f{n})", "} do {", spell(rest[1], names), "scf.yield", "}"]
    return "\n".join(lines)


class Ring:
    """One end of a FIFO: objects are numbered for ever, and object n lies in buffer n modulo the depth."""

    def __init__(self, name, depth, binary, units):
        self.name, self.depth, self.binary, self.units = name, depth, binary, units
        self.acquired = self.released = 0

    def locks(self, first, last, acquiring):
        full = acquiring == (self.name == "in")
        if self.binary:
            action = "Acquire" if acquiring else "Release"
            return [(action, f"{self.name}_lock_{n % self.depth}", int(full)) for n in range(first, last)]
        lock = f"{self.name}_{'cons' if full else 'prod'}_lock_0"
        return [("AcquireGreaterEqual" if acquiring else "Release", lock, (last - first) * self.units)] * (last > first)

    def step(self, taken, given_back):
        yield from self.locks(self.acquired, self.released + taken, acquiring=True)
        self.acquired = max(self.acquired, self.released + taken)
        yield from (("use", f"{self.name}_buff_{(self.released + place) % self.depth}") for place in range(taken))
        yield from self.locks(self.released, self.released + given_back, acquiring=False)
        self.released += given_back


def model(program, rings, inputs):
    for kind, *rest in program:
        if kind == "step":
            yield from rings[rest[0]].step(*rest[1:3])
        elif kind == "for":
            start, stop, step, body = rest
            for _ in range(start, next(inputs, 0) if stop is None else stop, step):
                yield from model(body, rings, inputs)
        elif kind == "if":
            yield from model(rest[0] if next(inputs, 0) else rest[1], rings, inputs)
        else:
            yield from model(rest[0], rings, inputs)
            while next(inputs, 0):
                yield from model(rest[1] + rest[0], rings, inputs)


@st.composite
def programs(draw, depths, nesting=3):
    program = []
    for _ in range(draw(st.integers(nesting == 3, 3 if nesting > 1 else 2))):
        kind = draw(st.sampled_from(["for", "step", "for", "step", "if", "while"] if nesting else ["step"]))
        inner = programs(depths, nesting - 1)
        if kind == "step":
            fifo = draw(st.sampled_from(list(PORTS)))
            taken = draw(st.integers(1, depths[fifo == "out"]))
            program.append((kind, fifo, taken, taken - draw(st.integers(0, taken)), draw(st.booleans())))
        elif kind == "for":
            stop = draw(st.sampled_from([7, 4, None, 0, 1, 2, 3, 12]))
            program.append((kind, draw(st.integers(0, 2)), stop, draw(st.integers(1, 3)), draw(inner)))
        else:
            program.append((kind, draw(inner), draw(inner)))
    return program


@settings(max_examples=15)
@given(st.data())
def test_cores_lock_and_use_what_a_plain_fifo_would(data):
    depths = data.draw(st.tuples(st.integers(1, 4), st.integers(1, 3)))
    binary = data.draw(st.booleans())
    repeats = 1 if binary else data.draw(st.integers(1, 3))
    program = data.draw(programs(depths))
    inputs = data.draw(st.lists(st.sampled_from([0, 1, 5, 0, 8]), min_size=8, max_size=20))
    rings = {"in": Ring("in", depths[0], binary, 1), "out": Ring("out", depths[1], binary, repeats)}
    expected = [event for event, _ in zip(model(program, rings, iter(inputs)), range(EVENTS))]
    assume(expected)
    text = design(spell(program, count()), depths, "xcvc1902" if binary else "npu2", repeats)
    for passes in ([LOWER], [LOWER, UNROLL]):
        assert trace(core_of(lowered(text, *passes)), inputs, EVENTS) == expected


def loop(stop, *body):
    return ("for", 0, stop, 1, list(body))


def step(fifo, taken, given_back):
    return ("step", fifo, taken, given_back, False)


def runtime_work(text):
    return [word for word in ("memref.alloca", "scf.index_switch", "scf.if") if word in text]


@pytest.mark.parametrize(
    "program",
    [
        [loop(7, step("in", 1, 1), step("out", 1, 1))],
        [loop(20, step("in", 3, 1), step("out", 1, 1))],
        [loop(9, loop(5, step("in", 1, 1)), step("out", 2, 2))],
        [loop(9, loop(13, step("in", 3, 1)), step("in", 2, 2))],
    ],
)
def test_regular_loops_unroll_to_fixed_buffers_and_counts(program):
    text = design(spell(program, count()), (4, 3))
    assert runtime_work(opt(text, LOWER))
    assert not runtime_work(opt(text, LOWER, UNROLL))


def test_unrolling_works_on_printed_text():
    text = design(spell([loop(7, step("in", 2, 1))], count()), (3, 2))
    unrolled = opt(opt(text, LOWER), UNROLL)
    assert not runtime_work(unrolled)
    assert trace(core_of(read(unrolled))) == trace(core_of(lowered(text, LOWER)))


def test_without_peeling_a_sliding_window_counts_what_it_holds():
    text = design(spell([loop(20, step("in", 2, 1))], count()), (3, 2))
    assert runtime_work(opt(text, LOWER, f"{UNROLL}=peel-first-iteration=false")) == ["memref.alloca", "scf.if"]
    assert "true, false or auto" in error_of(opt, text, f"{UNROLL}=peel-first-iteration=maybe").message


@pytest.mark.parametrize(
    ("attribute", "default", "calls"), [(None, True, 1), (None, False, 2), (True, False, 1), (False, True, 2)]
)
def test_a_core_overrides_the_choice_of_lowering(attribute, default, calls):
    attributes = "" if attribute is None else f"{{dynamic_objfifo_lowering = {str(attribute).lower()}}}"
    module = read(design(spell([loop(8, step("in", 1, 1))], count()), core_attributes=attributes))
    fifos = lower_fifos(module.body.block.first_op)
    assert "objectfifo.acquire" in print_module(module)
    fifos.rewrite_cores(dynamic=default)
    fifos.rewrite_cores(dynamic=default)
    text = print_module(module)
    assert text.count("call @use") == calls
    assert "objectfifo.acquire" not in text
    assert "unroll_hint" not in text


@pytest.mark.parametrize("stop", ["%c11", "%n"])
def test_unrolling_keeps_the_counter_and_carried_values(stop):
    body = f"""
        %n = func.call @number() : () -> index
        %sum = scf.for %i = %c2 to {stop} step %c2 iter_args(%before = %c0) -> index {{
          {spell([step("in", 1, 1)], count())}
          %after = arith.addi %before, %i : index
          scf.yield %after : index
        }}
        scf.for %j = %c0 to %sum step %c1 {{ {spell([step("out", 1, 1)], count(1))} }}"""
    events = trace(core_of(lowered(design(body, (3, 2)), LOWER, UNROLL)), [11])
    assert events.count(("Release", "out_cons_lock_0", 1)) == 2 + 4 + 6 + 8 + 10


def test_deep_nests_stop_unrolling_but_stay_right():
    program = [step("in", 1, 1)]
    for _ in range(6):
        program = [loop(23, *program)]
    core = core_of(lowered(design(spell(program, count()), (5, 2)), LOWER, UNROLL))
    assert sum(1 for _ in core.walk()) < 25_000
    used = [event[1] for event in trace(core, limit=3000) if event[0] == "use"]
    assert used == [f"in_buff_{index}" for index, _ in zip(cycle(range(5)), used)]


def test_branches_between_blocks_carry_the_counters():
    body = f"""
        cf.br ^again
      ^again:
        {spell([step("in", 2, 1)], count())}
        %more = func.call @flag() : () -> i1
        cf.cond_br %more, ^again, ^done
      ^done:"""
    ring = Ring("in", 3, False, 1)
    expected = [event for _ in range(5) for event in ring.step(2, 1)]
    assert trace(core_of(lowered(design(body, (3, 2)), LOWER, UNROLL)), [1] * 4) == expected


def test_an_object_stays_the_same_after_an_earlier_one_is_released():
    body = f"""
        %v = aie.objectfifo.acquire @in(Consume, 2) : {VIEW}
        aie.objectfifo.release @in(Consume, 1)
        %second = aie.objectfifo.subview.access %v[1] : {VIEW} -> {OBJECT}
        func.call @use(%second) : ({OBJECT}) -> ()"""
    assert trace(core_of(lowered(design(body, (3, 2)), LOWER)))[-1] == ("use", "in_buff_1")


def test_a_core_can_feed_itself_through_its_dma():
    text = device_text(f"""
        %t = aie.tile(0, 2)
        aie.objectfifo @f(%t, {{%t}}, 2 : i32) {{via_DMA = true}} : !aie.objectfifo<{OBJECT}>
        aie.core(%t) {{
          %a = aie.objectfifo.acquire @f(Produce, 1) : {OBJECT}
          %b = aie.objectfifo.acquire @f(Consume, 1) : {OBJECT}
          aie.end
        }}""")
    assert [event[1] for event in trace(core_of(lowered(text, LOWER)))] == ["f_prod_lock_0", "f_cons_cons_lock_0"]


ACQUIRE = f"%v = aie.objectfifo.acquire @in(Consume, 2) : {VIEW}\n"
RELEASE = "aie.objectfifo.release @in(Consume, 1)\n"


@pytest.mark.parametrize(
    ("body", "culprit", "words"),
    [
        (f"scf.for %i = %c0 to %c4 step %c1 {{\n{ACQUIRE}{RELEASE * 3}}}", ".acquire", "releases 3 of @in"),
        (f"{ACQUIRE}scf.for %i = %c0 to %c3 step %c1 {{\n{RELEASE}}}", ".release", "acquires only 0"),
        (ACQUIRE.replace("2)", "3)"), ".acquire", "needs 3 objects"),
        (f"{ACQUIRE}%w = scf.execute_region -> {VIEW} {{\nscf.yield %v : {VIEW} }}", "scf.yield", "only by"),
    ],
)
def test_misuse_is_refused_without_rewriting_the_core(body, culprit, words):
    text = design(body)
    error = error_of(lower_fifos, read(text).body.block.first_op)
    assert (error.location.line, words in error.message) == (line_with(text, culprit), True)


def test_a_loop_may_release_what_was_acquired_before_it():
    body = f"{ACQUIRE}scf.for %i = %c0 to %c2 step %c1 {{\n{RELEASE}}}"
    assert [event[2] for event in trace(core_of(lowered(design(body), LOWER)))] == [2, 1, 1]


def test_releasing_what_is_never_acquired_is_a_warning_where_locks_count():
    with collect_warnings() as warnings:
        lowered(design(RELEASE), LOWER)
    assert ["acquires at most 0" in warning.message for warning in warnings] == [True]
    assert "acquires at most 0" in error_of(lowered, design(RELEASE, device="xcvc1902"), LOWER).message
