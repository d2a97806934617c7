"""The rules that both targets share."""

from aiekit.cores.llvm import affine, arithmetic, control, functions, memory, vectors, views
from aiekit.cores.llvm.emitter import Rule

STANDARD_RULES: dict[str, Rule] = {
    name: rule
    for module in (affine, arithmetic, control, functions, memory, vectors, views)
    for name, rule in module.RULES.items()
}
