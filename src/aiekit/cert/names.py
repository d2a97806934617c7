"""Labels that the assembler can tell apart: it knows letters, digits and `_`, and ignores case."""

import re

# What a listing calls the file that the assembler was given.
TOP_FILE = "default"


class Names:
    def __init__(self) -> None:
        self.taken = {TOP_FILE, "cert"}
        self.counts: dict[str, int] = {}

    def like(self, wanted: str) -> str:
        stem = re.sub("[^A-Za-z0-9_]", "_", wanted) or "_"
        key = stem.lower()
        prefix, _, number = key.rpartition("_")
        if key in self.taken or (number.isdigit() and len(number) < 20 and int(number) < self.counts.get(prefix, 0)):
            return self.numbered(key)
        self.taken.add(key)
        return stem

    def numbered(self, stem: str) -> str:
        """`stem` is in lower case. Its numbers below the count are taken, without being listed."""
        count = self.counts.get(stem, 0)
        while (name := f"{stem}_{count}") in self.taken:
            count += 1
        self.counts[stem] = count + 1
        return name
