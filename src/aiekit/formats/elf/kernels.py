"""The JSON that lists a full ELF's kernels, their instances and its custom sections."""

from collections.abc import Iterable, Iterator

from aiekit.files import Finder
from aiekit.formats.elf.container import Payload
from aiekit.formats.elf.patches import PacketPatches, read_patches
from aiekit.formats.json_input import Json

_MANGLED_TYPES = {"char *": "Pc", "void *": "Pv", "int *": "Pi", "scalar": "i"}


def kernel_symbol(name: str, argument_types: Iterable[str]) -> str:
    """A kernel's name, mangled as a C++ function. Types are `char *`, `void *`, `int *` or `scalar`."""
    return f"_Z{len(name.encode())}{name}" + "".join(_MANGLED_TYPES[kind] for kind in argument_types)


def kernels_of(root: Json) -> Iterator[tuple[str, Json, dict[str, Json]]]:
    """Each kernel's symbol, its entry, and its instances' entries by id."""
    kernels: dict[str, tuple[Json, dict[str, Json]]] = {}
    for kernel in root.children("xrt-kernels"):
        for argument in kernel.children("arguments"):
            if argument.text("type") not in _MANGLED_TYPES:
                raise argument.error(f"an argument's type is one of: {', '.join(_MANGLED_TYPES)}")
        symbol = kernel_symbol(kernel.text("name"), (a.text("type") for a in kernel.children("arguments")))
        first, instances = kernels.setdefault(symbol, (kernel, {}))
        if first is not kernel and "PDIs" in kernel:
            raise kernel.error("a kernel that is listed twice must have its PDIs in the first entry")
        for instance in kernel.children("instance"):
            if instances.setdefault(instance.text("id"), instance) is not instance:
                raise instance.error(f"this kernel already has an instance '{instance.text('id')}'")
    if not any(instances for _, instances in kernels.values()):
        raise root.error("'xrt-kernels' must list a kernel that has an 'instance'")
    for symbol, (kernel, instances) in sorted(kernels.items()):
        yield symbol, kernel, dict(sorted(instances.items()))


def custom_sections(root: Json, find: Finder) -> list[Payload]:
    sections: dict[str, Payload] = {}
    for entry in root.children("custom_section"):
        name = entry.text("section_name")
        if name in sections:
            raise entry.error(f"there is already a custom section '{name}'")
        sections[name] = Payload(name, entry.file("path", find))
    return list(sections.values())


def instance_patches(instance: Json, find: Finder) -> PacketPatches:
    if not instance.text("patch_info_file", ""):
        return PacketPatches()
    return read_patches(Json.parse(instance.source("patch_info_file", find)))
