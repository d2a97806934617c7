"""Random FIFO pipelines, compiled and run by every route, against NumPy."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sim.designs import add, build, counting, fifo, sequence, task, worker

import aiekit


class Pipeline:
    """A memory tile deals the host's objects out to lanes of cores that add numbers; another joins the lanes."""

    def __init__(self, draw):
        self.draw = draw
        self.device, columns = draw(st.sampled_from([("npu1", 4), ("npu2", 8), ("npu2_2col", 2)]))
        column = st.integers(0, columns - 1)
        self.places = draw(st.lists(st.tuples(column, st.integers(2, 5)), min_size=1, max_size=5, unique=True))
        self.lanes = draw(st.integers(1, min(3, len(self.places))))
        self.size, self.rounds = draw(st.sampled_from([1, 4, 24, 200])), draw(st.integers(1, 7))
        self.added = np.zeros((self.rounds, self.lanes, self.size), np.int32)
        self.tiles, self.fifos, self.cores = {}, [], []
        self.entry, self.dealer, self.joiner, self.exit = (self.tile(draw(column), row) for row in (0, 1, 1, 0))

    def tile(self, column, row):
        self.tiles[f"%t{column}{row} = aie.tile({column}, {row})"] = None
        return f"t{column}{row}"

    def connect(self, name, source, sink, size):
        attributes = self.draw(st.sampled_from(["", "{via_DMA = true}"]))
        self.fifos.append(fifo(name, source, sink, size, self.draw(st.integers(1, 3)), attributes))

    def lane(self, number):
        """The lane's first and last FIFO."""
        stages = [self.tile(*place) for place in self.places[number :: self.lanes]]
        names = [f"lane{number}_{n}" for n in range(len(stages) + 1)]
        for name, source, sink in zip(names, [self.dealer, *stages], [*stages, self.joiner]):
            self.connect(name, source, sink, self.size)
        for tile, source, sink in zip(stages, names, names[1:]):
            amount = self.draw(st.sampled_from([1, 100]))
            self.added[:, number] += amount
            self.cores.append(worker(tile, source, sink, self.size, add(amount, self.size)))
        return f"@{names[0]}", f"@{names[-1]}"

    def text(self):
        whole, total = self.lanes * self.size, self.added.size
        self.connect("up", self.entry, self.dealer, whole)
        self.connect("down", self.joiner, self.exit, whole)
        firsts, lasts = map(", ".join, zip(*map(self.lane, range(self.lanes))))
        offsets = list(range(0, whole, self.size)) if self.lanes > 1 else []
        links = [
            f"aie.objectfifo.link [@up] -> [{firsts}]([] {offsets})",
            f"aie.objectfifo.link [{lasts}] -> [@down]({offsets} [])",
        ]
        sends = [task(f"send{n}", "up", "in", total, whole, n * whole) for n in range(self.rounds)]
        run = sequence(
            total, task("receive", "down", "out", total, token=True), *sends, "aiex.dma_await_task(%receive)"
        )
        return "\n".join([f"aie.device({self.device}) {{", *self.tiles, *self.fifos, *links, *self.cores, run, "}"])


@settings(max_examples=8, deadline=None)
@given(st.data(), st.booleans(), st.integers(0, 99))
def test_every_route_and_schedule_gives_what_numpy_does(data, dynamic, seed):
    pipeline = Pipeline(data.draw)
    built = build(pipeline.text(), dynamic_objfifos=dynamic)
    source = counting(pipeline.added.size)
    for options in ({"via": "txn"}, {"via": "cert"}, {"via": "ctrlpkt"}, {"schedule": "random", "seed": seed}):
        out = np.zeros_like(source)
        aiekit.simulate(built, source, out, **options)
        assert out.tolist() == (source + pipeline.added.ravel()).tolist(), options
