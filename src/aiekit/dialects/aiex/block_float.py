"""Block floating point: a vector of mantissas that share one exponent, stored packed."""

from xdsl.dialects.builtin import FixedBitwidthType, MemRefElementTypeInterface, StringAttr
from xdsl.ir import ParametrizedAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.exceptions import VerifyException

# Eight bits for each mantissa, and eight for the exponent.
_BITS = {"v8bfp16ebs8": 8 * 8 + 8, "v16bfp16ebs16": 16 * 8 + 8}


@irdl_attr_definition
class BlockFloatType(ParametrizedAttribute, FixedBitwidthType, MemRefElementTypeInterface):
    name = "aiex.bfp"

    block_type: StringAttr

    def verify(self) -> None:
        if self.block_type.data not in _BITS:
            raise VerifyException(f"unknown block type '{self.block_type.data}': expected {' or '.join(_BITS)}")

    @property
    def bitwidth(self) -> int:
        return _BITS[self.block_type.data]

    @property
    def compile_time_size(self) -> int:
        return self.size
