"""What a compile can be told. Each is a keyword of `aiekit.compile` and a flag of `aiekit compile`."""

from os import PathLike
from typing import NamedTuple


class Options(NamedTuple):
    placer: str = "sequential_placer"
    sa_seed: int = 1
    cores_per_col: int = -1
    alloc_scheme: str = ""
    dynamic_objfifos: bool = True
    packet_sw_objfifos: bool = False
    generate_ctrl_pkt_overlay: bool = False

    expand_load_pdis: bool = False
    load_pdi_to_ctrl_pkt: bool = False
    fold_ddr_addr_offset: bool = True
    cert_target: str = ""

    compile: bool = True
    peano: str | PathLike[str] = ""
    tmpdir: str | PathLike[str] = ""
    opt_level: int = 2
    nthreads: int = 0
    verbose: bool = False

    xclbin_kernel_name: str = "MLIR_AIE"
    xclbin_instance_name: str = "MLIRAIE"
    xclbin_kernel_id: int = 0x901
    xclbin_input: str | PathLike[str] = ""
