"""`aiekit opt`: named passes over MLIR."""

from aiekit.cli import chunks
from aiekit.cli.arguments import parser
from aiekit.diagnostics import Source
from aiekit.dialects.printer import print_module
from aiekit.dialects.reader import read_module
from aiekit.dialects.verifier import verify
from aiekit.passes import pipeline, registry


def main(arguments: list[str]) -> None:
    flags = parser(
        "opt",
        'Run passes over MLIR, in the order given. A pass takes options as --pass="name=value name=value".',
        "aiekit opt design.mlir --aie-objectFifo-stateful-transform --aie-assign-lock-ids -o lowered.mlir",
    )
    flags.appendix = lambda: "passes:\n" + registry.describe("opt")
    chunks.add_arguments(flags)
    flags.add_argument(
        "--pass-pipeline", default="", metavar="TEXT", help="passes, as in 'builtin.module(aie.device(cse))'"
    )
    flags.add_argument("--mlir-print-op-generic", action="store_true", help="print ops in generic form")
    flags.add_argument("--mlir-print-debuginfo", action="store_true", help="print each op's source location")
    flags.add_argument("--mlir-print-local-scope", action="store_true", help="print those in place, not as aliases")
    flags.add_argument("--cert-target", metavar="NAME", help="aie2ps or aie4, for the passes that take cert-target")
    options, passes = flags.parse_with_open_flags(arguments)
    steps = [pipeline.step(flag, option_text) for flag, option_text in passes]
    steps += pipeline.parse_pipeline(options.pass_pipeline)
    for step in steps if options.cert_target else ():
        if "cert_target" in (step.run.__kwdefaults__ or ()):
            step.arguments.setdefault("cert_target", options.cert_target)

    def convert(source: Source) -> str:
        module = read_module(source, allow_unregistered=options.allow_unregistered_dialect)
        verify(module)
        if steps:
            pipeline.run_steps(steps, module)
            verify(module)
        return print_module(
            module,
            generic=options.mlir_print_op_generic,
            locations=options.mlir_print_debuginfo,
            aliases=not options.mlir_print_local_scope,
        )

    chunks.process(options, convert)
