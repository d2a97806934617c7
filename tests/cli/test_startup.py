"""The program's changes to its libraries hold for the whole process, so they are tried in one of their own."""

import subprocess
import sys

PROGRAM = """
from dataclasses import FrozenInstanceError, dataclass
from aiekit.cli.startup import tune_libraries

tune_libraries()
__name__ = "aiekit.cli"


@dataclass(frozen=True)
class Point:
    x: int


@dataclass(frozen=True)
class Named(Point):
    name: str = "a"

    def __repr__(self):
        return f"{self.name}={super().__repr__()}"


print(callable(vars(Point)["__eq__"]))
print(Named(1), Point(1) == Point(1) != Named(1), len({Point(1), Point(1), Point(2)}))
print(callable(vars(Point)["__eq__"]))
try:
    Named(1).x = 2
except FrozenInstanceError:
    print("frozen")
"""


def test_a_dataclass_gets_its_usual_methods_when_they_are_first_used():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["False", "a=Named(x=1) True 2", "True", "frozen"]
