"""`aiekit compile`: a design to the files that aiecc writes."""

from pathlib import Path

from aiekit.cli.arguments import parser
from aiekit.cli.compile_flags import add_compile_flags, build_of
from aiekit.diagnostics import AiekitError
from aiekit.driver.outputs import OUTPUTS, Selection, make_files
from aiekit.files import write_outputs


def main(arguments: list[str]) -> None:
    flags = parser(
        "compile",
        "Compile a design. The flags are aiecc's.",
        "aiekit compile design.mlir --get-npu-insts --output-dir build",
    )
    add_compile_flags(flags)
    group = flags.add_argument_group("what to write")
    group.add_argument("--output-dir", type=Path, default=Path(), metavar="DIR")
    group.add_argument(
        "-g", "--get", action="append", default=[], metavar="FILE", help="an output by its default file name"
    )
    for kind, output in OUTPUTS.items():
        group.add_argument(
            f"--get-{kind}",
            dest="wanted",
            action="append_const",
            const=kind,
            default=[],
            help=f"{output.file_name}: {output.summary}",
        )
        group.add_argument(f"--{kind}-name", dest=kind, metavar="FILE")
    options = flags.parse_args(arguments)
    by_file = {output.file_name: kind for kind, output in OUTPUTS.items()}
    for name in (name for listed in options.get for name in listed.split(",")):
        if name not in by_file:
            raise AiekitError(f"--get knows no output '{name}', only {', '.join(by_file)}")
        options.wanted = [*options.wanted, by_file[name]]
    names = {kind: name for kind in OUTPUTS if (name := getattr(options, kind))}
    chosen = Selection(build_of(options), options.device_name, options.sequence_name)
    write_outputs(make_files(chosen, options.wanted, names, options.output_dir))
