"""The grammar of rule text, and its parsing into syntax trees."""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import lark

from treelearn.rules.notation import BAREWORD_PATTERN, UNSEEN_LITERAL

STRING_PATTERN = r'"(?:\\.|[^"\\])*"'
NAME_PATTERN = re.compile(
    rf'\s*({STRING_PATTERN}|[^\s"#][^"#]*?)\s*:\s+(?=(?:if|else|otherwise|always)\s)', re.IGNORECASE
)
GRAMMAR = rf"""
    start: "else"i? "if"i conjunction "then"i outcome | ("otherwise"i | "else"i | "always"i) outcome |
    ?outcome: literal _counts?
    _counts: "(" _count* ")"
    _count: BAREWORD | COMPARATOR | ","
    conjunction: condition ("and"i condition)*
    condition: "(" condition ")" | predicate or_missing?
    or_missing: "or"i "missing"i
    ?predicate: expression (COMPARATOR expression)+ -> comparison
        | expression [NOT] "in"i "{{" _member ("," _member)* "}}" -> membership
        | expression "is"i [NOT] "missing"i -> missing_check
        | expression "is"i "anything"i -> anything
    _member: literal | UNSEEN
    expression: [MINUS] term ((PLUS | MINUS | SLASH) term)*
    term: [literal ("×" | "*")] (literal | "[" predicate "]")
    literal: BAREWORD+ | STRING
    NOT: "not"i
    PLUS: "+"
    SLASH: "/"
    MINUS.2: /−|-(?=\s)/
    COMPARATOR: "<=" | ">=" | "==" | "!=" | /[<>=≤≥≠]/
    STRING: /{STRING_PATTERN}/
    UNSEEN.2: "{UNSEEN_LITERAL}"
    BAREWORD: /{BAREWORD_PATTERN}/i
    %ignore /\s+|#.*/
"""
TOKEN_DESCRIPTIONS = {"BAREWORD": "a name or value", "COMPARATOR": "a comparison operator"}
TOKEN_DESCRIPTIONS |= {"THEN": "'then'", "AND": "'and'", "IF": "'if'", "RPAR": "')'", "RBRACE": "'}'", "LBRACE": "'{'"}
TOKEN_DESCRIPTIONS |= {"RSQB": "']'", "MISSING": "'missing'"}
# The remedy for the first pattern that occurs in an invalid line, outside its quoted strings and its comment.
SYNTAX_HINTS = {
    r"^(?!\s*(if|else|otherwise|always)\b)": "A rule is one line, and starts with 'if' after its optional name.",
    r"\bor\b(?!\s+missing)": "For a disjunction of two conditions, write two rules.",
    r"=\s*missing\b|\bis\s+(not\s+)?null\b": "Write 'is missing' or 'is not missing'.",
    r"<>|\bis\s+(?!(not\s+)?missing|anything)": "Compare with = or !=.",
    r"\bin\s*[(\[]": "Put a set in braces, as in x in {a, b}.",
    r"\bbetween\b": "Write a range as 1 <= x <= 4.",
    r"[<>=≤≥≠]\s*-?\d+,\d": "Write a number with a decimal point and without thousands separators.",
    r"\b(if|and)\s+(not\s+)?\w+\s+(then|and)\b": "A condition needs a comparison, as in x = True.",
    r"": "Put a name or value that contains operators or keywords in double quotes.",
}

type SyntaxNode = Any  # A `lark.Tree`. GRAMMAR determines which of its children are trees, tokens or None.


class RuleStatement(NamedTuple):
    """A line that contains a rule."""

    line_number: int
    name: str | None
    syntax_tree: SyntaxNode


@functools.cache
def _get_parser() -> lark.Lark:
    return lark.Lark(GRAMMAR, parser="lalr", lexer="basic")


def parse_lines(text: str) -> Iterator[RuleStatement]:
    """Yield the statement of each line that contains a rule."""
    for line_number, line in enumerate(re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff")), 1):
        name = None
        try:
            if match := NAME_PATTERN.match(line):
                name = json.loads(match[1], strict=False) if match[1].startswith('"') else match[1]
                line = " " * match.end() + line[match.end() :]  # The padding preserves the column numbers of errors.
            statement = _get_parser().parse(line)
            for literal in statement.find_data("literal"):
                decode_literal(literal)  # Raises on an invalid escape sequence.
        except lark.UnexpectedToken as error:
            raise ValueError(f"Line {line_number}: {_format_syntax_error(error, line)}") from None
        except lark.UnexpectedInput as error:
            excerpt = line[error.column - 1 :][:20]
            raise ValueError(f"Line {line_number}: cannot parse {excerpt!r}. Is a quote left open?") from None
        except json.JSONDecodeError:
            raise ValueError(f"Line {line_number}: in a quoted string, escape a backslash as \\\\.") from None
        if statement.children:
            yield RuleStatement(line_number=line_number, name=name or None, syntax_tree=statement)


def _format_syntax_error(error: lark.UnexpectedToken, line: str) -> str:
    actual = f"{error.token.value!r} at column {error.column}" if error.token.value else "the end of the line"
    expected = " or ".join(description for token, description in TOKEN_DESCRIPTIONS.items() if token in error.expected)
    code = re.sub(STRING_PATTERN, "_", line).partition("#")[0]
    hint = next(hint for pattern, hint in SYNTAX_HINTS.items() if re.search(pattern, code, re.IGNORECASE))
    return f"expected {expected or 'the end of the line'}, but found {actual}. {hint}"


def decode_literal(literal: SyntaxNode) -> str:
    """Return the text of a quoted string, or of a sequence of barewords."""
    token = literal.children[0]
    return json.loads(token, strict=False) if token.type == "STRING" else " ".join(literal.children)


def get_literal_text(expression: SyntaxNode) -> str | None:
    """Return the text of an expression that is a single, possibly negated, name or value; otherwise None."""
    minus, term, *other_terms = expression.children
    factor, operand = term.children
    if other_terms or factor or operand.data != "literal":
        return None
    return f"-{decode_literal(operand)}" if minus else decode_literal(operand)
