"""Starting an `aie.bd_chain` as a task."""

from typing import TYPE_CHECKING

from xdsl.dialects.builtin import FlatSymbolRefAttrConstr, IndexType
from xdsl.irdl import operand_def, prop_def, var_operand_def

from aiekit.dialects.aie.sequence import BDChainOp, check_arguments
from aiekit.dialects.aiex.tasks import TaskOp
from aiekit.dialects.base import I32Attr, define_op, error_at
from aiekit.hardware.kinds import Direction

if TYPE_CHECKING:
    from aiekit.dialects.scope import Scope

_CALL = "$symbol `(` $args `)` `:` ` ` `(` type($args) `)` ` `"


class ChainStart(TaskOp):
    symbol = prop_def(FlatSymbolRefAttrConstr)

    def chain(self, scope: Scope) -> BDChainOp:
        name = self.text("symbol") or ""
        chain = scope.symbols.get(name)
        if not isinstance(chain, BDChainOp):
            raise error_at(self, f"@{name} is not an aie.bd_chain of this device")
        check_arguments(self, self.operands[: len(self.operands) - isinstance(self, DMAStartBdChainOp)], chain)
        return chain

    def check(self, scope: Scope) -> None:
        super().check(scope)
        self.chain(scope)


@define_op(
    "aiex.dma_start_bd_chain",
    f"{_CALL} `on` ` ` `(` $tile `,` $direction `,` $channel `)` attr-dict",
    keywords={"direction": Direction},
)
class DMAStartBdChainOp(ChainStart):
    args = var_operand_def()
    tile = operand_def(IndexType)
    direction = prop_def(I32Attr)
    channel = prop_def(I32Attr)


@define_op("aiex.dma_start_bd_chain_for", f"{_CALL} `for` ` ` $alloc attr-dict")
class DMAStartBdChainForOp(ChainStart):
    args = var_operand_def()
    alloc = prop_def(FlatSymbolRefAttrConstr)
