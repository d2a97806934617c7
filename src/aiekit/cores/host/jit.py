"""Machine code for this host from LLVM IR. LLVM is loaded at the first call."""

import ctypes
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import count
from typing import Any, NamedTuple

_STEP = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64)
_library_numbers = count()


class MachineCode(NamedTuple):
    step: Callable[[int, int], int]
    library: object  # the code is freed with it


@cache
def _machine(level: int) -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    features = binding.get_host_cpu_features().flatten()
    return target.create_target_machine(binding.get_host_cpu_name(), features, opt=level, jit=True)


@cache
def _linker() -> Any:
    from llvmlite import binding

    return binding.create_lljit_compiler(_machine(0), suppress_errors=True)


@lru_cache(maxsize=256)
def machine_code(text: str, optimised: bool) -> MachineCode:
    """Raises RuntimeError if LLVM refuses the text, or if it needs a library function that this process lacks."""
    from llvmlite import binding

    machine = _machine(2 if optimised else 0)
    module = binding.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    if optimised:
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = options.slp_vectorization = True
        passes = binding.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
    builder = binding.JITLibraryBuilder().add_object_img(machine.emit_object(module)).add_current_process()
    library = builder.export_symbol("step").link(_linker(), f"core{next(_library_numbers)}")
    return MachineCode(_STEP(library["step"]), library)
