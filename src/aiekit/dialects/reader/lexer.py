"""xDSL's lexer, with the common tokens taken by one regular expression."""

import re

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span, Token
from xdsl.utils.mlir_lexer import KIND_BY_PUNCTUATION_SPELLING, MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

MAX_DIGITS = 1250

BLANK = r"\s*+(?://[^\n]*+\s*+)*+"
_LONG_NUMBER = re.compile(rf"(?:0x)?+[0-9a-fA-F]{{{MAX_DIGITS + 1}}}")

_PATTERNS = {
    MLIRTokenKind.BARE_IDENT: r"[a-zA-Z_][\w$.]*+",
    MLIRTokenKind.PERCENT_IDENT: r"%(?:\d++|[a-zA-Z$._-][\w$.-]*+)",
    MLIRTokenKind.CARET_IDENT: r"\^(?:\d++|[a-zA-Z$._-][\w$.-]*+)",
    MLIRTokenKind.AT_IDENT: r"@[a-zA-Z_][\w$.]*+",
    MLIRTokenKind.INTEGER_LIT: rf"(?!{_LONG_NUMBER.pattern})(?:0x[0-9a-fA-F]++|\d++(?!\.))",
    MLIRTokenKind.STRING_LIT: r'"[^"\\\n]*+"',
}
_KINDS = (None, None, *_PATTERNS)
_PUNCTUATION: dict[str, MLIRTokenKind] = {**KIND_BY_PUNCTUATION_SPELLING}
_TOKEN = re.compile(
    rf"{BLANK}(?:([:,()}}\[\]<>=]|\{{(?!-#))|{'|'.join(f'({pattern})' for pattern in _PATTERNS.values())})", re.ASCII
)
_SKIP = re.compile(BLANK, re.ASCII)
_CLOSED_STRING = re.compile(r'@?"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')
_CAUSES = {
    "\0": "this is not UTF-8 text (UTF-16, or a binary file?): save it as UTF-8",
    "\ufffd": "this is not UTF-8 text (UTF-16, MLIR bytecode or another binary file?): save it as UTF-8 text",
}


class FastLexer(MLIRLexer):
    def lex(self) -> MLIRToken:
        match = _TOKEN.match(self.input.content, self.pos)
        if match is None:
            return self._lex_rare()
        group = match.lastindex or 0
        start, self.pos = match.span(group)
        # Span is a frozen dataclass, whose constructor costs more than the match.
        span = object.__new__(Span)
        span.__dict__.update(start=start, end=self.pos, input=self.input)
        return Token(_KINDS[group] or _PUNCTUATION[match[1]], span)

    def _lex_rare(self) -> MLIRToken:
        text = self.input.content
        blank = _SKIP.match(text, self.pos)
        self.pos = start = min(blank.end() if blank else self.pos, len(text))
        first = text[start : start + 1]
        problem = _CAUSES.get(first)
        if problem is None and not first.isascii():
            problem = f"unexpected character U+{ord(first):04X}: outside comments and strings, MLIR is ASCII"
        # xDSL's own pattern takes exponential time to reject a string.
        if text.startswith(('"', '@"'), start) and not _CLOSED_STRING.match(text, start):
            problem = "this string has a bad escape, or is not closed on its line"
        if _LONG_NUMBER.match(text, start):
            problem = f"a number may have at most {MAX_DIGITS} digits"
        if problem:
            raise ParseError(Span(start, start + 1, self.input), problem)
        token = super().lex()
        if "\\" not in token.text:
            return token
        # MLIR prints each byte of a letter such as é as an escape, and xDSL would take such a string for bytes.
        try:
            StringLiteral(text.index('"', start), self.pos, self.input).bytes_contents.decode()
        except UnicodeDecodeError:
            raise ParseError(token.span, "the escapes in this string do not spell UTF-8 text") from None
        return Token(MLIRTokenKind.STRING_LIT, token.span) if first == '"' else token
