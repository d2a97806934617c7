"""A design that has been read and laid out on the array."""

from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from aiekit.array.pipeline import ArrayOptions, lower_array
from aiekit.diagnostics import AiekitError, Source
from aiekit.dialects.aie.device import DeviceOp
from aiekit.dialects.aie.older import upgrade_design
from aiekit.dialects.aie.sequence import RuntimeSequenceOp
from aiekit.dialects.base import error_at, ops_of
from aiekit.dialects.reader import read_module
from aiekit.dialects.verifier import verify

if TYPE_CHECKING:
    from xdsl.ir import Operation

    from aiekit.driver.options import Options

_MOST_LISTED = 12


class Design:
    """The module with every resource of the array assigned."""

    def __init__(self, source: Source, options: Options) -> None:
        if options.expand_load_pdis and options.load_pdi_to_ctrl_pkt:
            raise AiekitError("--expand-load-pdis and --load-pdi-to-ctrl-pkt exclude each other")
        self.source, self.options = source, options
        self._sequences: dict[DeviceOp, dict[str, RuntimeSequenceOp]] = {}
        self.module = read_module(source)
        upgrade_design(self.module)
        verify(self.module, sequences=False)
        if self.module.body.block.is_empty:
            raise error_at(self.module, "there is no aie.device to compile")
        self.array = lower_array(
            self.module,
            ArrayOptions(
                placer=options.placer,
                placer_seed=options.sa_seed,
                cores_per_column=options.cores_per_col,
                alloc_scheme=options.alloc_scheme,
                dynamic_fifos=options.dynamic_objfifos,
                packet_switched_fifos=options.packet_sw_objfifos,
                control_overlay=options.generate_ctrl_pkt_overlay,
                standalone_overlay=options.load_pdi_to_ctrl_pkt,
            ),
        )

    @cached_property
    def devices(self) -> dict[str, DeviceOp]:
        """By name. Delete this after adding a device to the module."""
        return {device.sym_name: device for device in ops_of(self.module.body.block, DeviceOp)}

    def sequences_of(self, device: DeviceOp) -> dict[str, RuntimeSequenceOp]:
        if device not in self._sequences:
            found = ops_of(device.block, RuntimeSequenceOp)
            self._sequences[device] = {op.text("sym_name") or "sequence": op for op in found}
        return self._sequences[device]

    def device(self, name: str | None) -> DeviceOp:
        return _choose(self.devices, name, "main", "device", self.module)

    def sequence(self, device: DeviceOp, name: str | None) -> RuntimeSequenceOp:
        return _choose(self.sequences_of(device), name, "", "sequence", device)


def _choose[T](named: dict[str, T], name: str | None, usual: str, noun: str, owner: Operation) -> T:
    """The one of that name; or with no name, the only one or else the usual one."""
    if not name and len(named) == 1:
        return next(iter(named.values()))
    if (name or usual) in named:
        return named[name or usual]
    holder = f"@{owner.sym_name}" if isinstance(owner, DeviceOp) else "the design"
    listed = ", ".join([f"@{each}" for each in islice(named, _MOST_LISTED)] + ["..."] * (len(named) > _MOST_LISTED))
    if not named:
        raise error_at(owner, f"{holder} has no {noun}")
    if name:
        raise error_at(owner, f"{holder} has no {noun} @{name}, only {listed}")
    raise error_at(owner, f"{holder} has several {noun}s ({listed}): choose one with --{noun}-name")
