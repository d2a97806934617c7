"""`aiekit translate`: MLIR to a binary or text format."""

from aiekit.cli import chunks
from aiekit.cli.arguments import parser
from aiekit.diagnostics import AiekitError, Source
from aiekit.dialects.reader import read_module
from aiekit.dialects.verifier import verify
from aiekit.passes import registry

# aie-translate's flags that also take their value as the next word.
_VALUED_FLAGS = ("aie-device-name", "aie-sequence-name", "work-dir-path", "cert-section-dir", "tilecol", "tilerow")


def main(arguments: list[str]) -> None:
    flags = parser(
        "translate",
        "Turn MLIR into another format. Name one translation; its options are flags, as in --aie-device-name=main.",
        "aiekit translate lowered.mlir --aie-npu-to-binary -o insts.bin",
    )
    flags.appendix = lambda: "translations:\n" + registry.describe("translate")
    chunks.add_arguments(flags)
    for flag in _VALUED_FLAGS:
        flags.add_argument(f"--{flag}", metavar="VALUE", help="an option of some translations")
    options, others = flags.parse_with_open_flags(arguments)
    chosen = [(flag, run) for flag, _ in others if (run := registry.find("translate", flag))]
    if not chosen and others:
        raise registry.unknown("translate", others[0][0], "translation")
    if len(chosen) != 1:
        raise AiekitError("name exactly one translation (see 'aiekit translate --help')")
    name, run = chosen[0]
    given = {flag: value for flag, value in others if flag != name}
    for flag in _VALUED_FLAGS:
        # These are common to all of aie-translate's translations, so scripts pass them to those that need none.
        if (value := getattr(options, registry.identifier(flag))) is not None and registry.identifier(flag) in (
            run.__kwdefaults__ or ()
        ):
            given[flag] = value
    keywords = registry.keyword_arguments(run, name, given)

    def convert(source: Source) -> str | bytes:
        module = read_module(source, allow_unregistered=options.allow_unregistered_dialect)
        verify(module)
        result: str | bytes = run(module, **keywords)
        return result

    chunks.process(options, convert)
