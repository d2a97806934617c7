"""Logical locks and copies between tiles, from the first generation of designs. They can be read and printed."""

from xdsl.dialects.builtin import FlatSymbolRefAttrConstr, IndexType, MemRefType
from xdsl.irdl import operand_def, prop_def

from aiekit.dialects.base import AieOp, I32Attr, define_op
from aiekit.hardware.kinds import LockAction


@define_op("aiex.token", "`(` $value `)` attr-dict")
class TokenOp(AieOp):
    value = prop_def(I32Attr)


@define_op(
    "aiex.useToken",
    "$tokenName `(` $action `,` $value `)` attr-dict",
    keywords={"action": LockAction},
    parents=("func.func", "aie.core", "aie.mem", "aie.shim_dma"),
)
class UseTokenOp(AieOp):
    tokenName = prop_def(FlatSymbolRefAttrConstr)
    value = prop_def(I32Attr)
    action = prop_def(I32Attr)


@define_op(
    "aiex.memcpy",
    "$tokenName `(` $acqValue `,` $relValue `)` `(` $srcTile `:` `<` $srcBuf `,` $srcOffset `,` $srcLen `>` `,`"
    " $dstTile `:` `<` $dstBuf `,` $dstOffset `,` $dstLen `>` `)`"
    " attr-dict `:` `(` type($srcBuf) `,` type($dstBuf) `)`",
)
class MemcpyOp(AieOp):
    tokenName = prop_def(FlatSymbolRefAttrConstr)
    acqValue = prop_def(I32Attr)
    relValue = prop_def(I32Attr)
    srcTile = operand_def(IndexType)
    srcBuf = operand_def(MemRefType)
    srcOffset = prop_def(I32Attr)
    srcLen = prop_def(I32Attr)
    dstTile = operand_def(IndexType)
    dstBuf = operand_def(MemRefType)
    dstOffset = prop_def(I32Attr)
    dstLen = prop_def(I32Attr)
