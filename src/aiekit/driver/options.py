"""What a compile can be told. Each is a keyword of `aiekit.compile` and a flag of `aiekit compile`."""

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
