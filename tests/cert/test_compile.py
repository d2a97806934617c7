from pathlib import Path

from support import cli
from support.cert import host_address, pages_of, replay

import aiekit
from aiekit.diagnostics import collect_warnings

KIND = "memref<64xi32>"


def part(name, value):
    return f"""aie.device(npu2) @{name} {{
      %shim = aie.tile(0, 0)
      %tile = aie.tile(0, 2)
      %data = aie.buffer(%tile) : memref<4xi32>
      aie.objectfifo @in(%shim, {{%tile}}, 2 : i32) : !aie.objectfifo<{KIND}>
      aie.core(%tile) {{
        %first = arith.constant 0 : index
        %value = arith.constant {value} : i32
        memref.store %value, %data[%first] : memref<4xi32>
        aie.end
      }}
      aie.runtime_sequence @run(%x : {KIND}) {{
        aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 8][1, 1, 1, 32][0, 0, 0, 1])
          {{id = 0 : i64, metadata = @in, issue_token = true}} : {KIND}
        aiex.npu.dma_wait {{symbol = @in}}
      }}
    }}
    """


def model(name="part", value=1):
    return f"""aie.device(npu2) @main {{
      aie.runtime_sequence @model(%a : {KIND}, %b : {KIND}) {{
        aiex.configure @{name} {{
          aiex.run @run(%b) : ({KIND})
        }}
      }}
    }}
    {part(name, value)}"""


def elf_of(text, **options):
    with collect_warnings():
        return aiekit.compile(text, compile=False, **options).cert_elf()


def test_the_elf_is_what_the_assembler_makes_of_the_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("design.mlir").write_text(model("Part.1"))
    assert (
        cli("compile", "design.mlir", "--no-compile", "--get-cert", "--get-cert-elf", "--output-dir", "out").status == 0
    )
    assert sorted(path.name for path in Path("out").iterdir()) == ["Part_1.asm", "cert.asm", "cert.elf"]
    assert cli("asm", "-t", "aie2ps", "-c", "out/cert.asm", "-o", "again.elf").status == 0
    assert Path("again.elf").read_bytes() == Path("out/cert.elf").read_bytes()


def test_a_called_sequence_patches_the_callers_argument_and_offset():
    effects = replay(elf_of(model()))
    assert ("write_32", 0x1D004, (host_address(1) + 32) % 2**32) in effects
    assert ("write_32", 0x1D008, host_address(1) >> 32) in effects
    assert effects[0] == ("load_pdi",) and effects[-1] == ("wait_tcts", 0, 6, 1)


def test_a_load_id_changes_with_the_cores_code_even_where_no_program_is_loaded():
    one, again, two = (pages_of(elf_of(model(value=value)))[0].jobs[0].steps[0].operands[0] for value in (1, 1, 2))
    assert one == again != two


def test_the_configuration_comes_first_on_a_page_of_its_own():
    first, second = pages_of(elf_of(part("main", 1).replace("@run", "@configure")))
    assert not first.relocations and len(second.relocations) == 1


def test_several_sequences_run_in_turn_unless_one_is_chosen():
    sequences = "".join(
        f"aie.runtime_sequence @s{n}() {{\naiex.npu.write32 {{address = 4 : ui32, value = {n} : ui32}}\n}}\n"
        for n in (1, 2)
    )
    build = aiekit.compile(f"aie.device(npu2) {{\n{sequences}}}")
    with collect_warnings() as warnings:
        assert [effect[2] for effect in replay(build.cert_elf())] == [1, 2]
        assert [effect[2] for effect in replay(build.cert_elf(sequence="s2"))] == [2]
    assert len(warnings) == 1 and "--sequence-name" in warnings[0].message
