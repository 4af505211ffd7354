"""Reading an expression into a syntax tree. Python's parser does it, but nothing is ever compiled or run."""

import ast
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache

from oboa.errors import Mistake, RulesError

MAX_LENGTH = 20_000
MAX_DEPTH = 100

TOO_DEEP = f"this is nested more than {MAX_DEPTH} deep. For a long sum, use total(a, b, ...)."

_HABITS = {
    r"&&": "Write 'and' for &&.",
    r"\|\|": "Write 'or' for ||.",
    r"!(?!=)": "Write 'not' for !.",
    r"\bAND\b|\bAnd\b": "Write 'and' in lower case.",
    r"\bOR\b|\bOr\b": "Write 'or' in lower case.",
    r"\bNOT\b|\bNot\b": "Write 'not' in lower case.",
    r"=>|=<|<>": "Comparisons are <, <=, >, >=, == and !=.",
    r"[“”‘’−–≥≤×]": "Retype the typographic quotes and signs as plain ones.",
    r"[\xa0\u202f]": "This is a no-break space. Retype it as a plain one.",
    r"\bclass\b": "To test an object's class, write has_class(NAME).",
    r"(?<![\w.])[\d.]+\s*(ha|k?m[2²]?|px|°)(?!\w)": "Leave out the unit: sizes are in m and m².",
    r"\d\s*%": "Write a share as a fraction, such as 0.5.",
    r"(?<![<>=!])=(?!=)": "To compare, write ==.",
}


@dataclass(frozen=True)
class Parsed:
    """An expression's text and its tree."""

    text: str
    tree: ast.expr

    def span(self, node: ast.expr | ast.keyword) -> tuple[int, int]:
        """Where a node starts and ends in the text, in characters."""
        lines = _wrapped(self.text).split("\n")

        def offset(line: int, byte: int) -> int:
            before = sum(len(earlier) + 1 for earlier in lines[: line - 1])
            return max(0, before + len(lines[line - 1].encode()[:byte].decode()) - 1)

        return offset(node.lineno, node.col_offset), offset(node.end_lineno or 1, node.end_col_offset or 0)

    def excerpt(self, node: ast.expr) -> str:
        return " ".join(self.text[slice(*self.span(node))].split())


@lru_cache(maxsize=4096)
def parse(text: str) -> Parsed:
    """Read an expression, or raise a mistake that points into it."""
    if len(text) > MAX_LENGTH:
        raise _refusal(f"an expression may have {MAX_LENGTH:,} characters. Name its parts.", text)
    if not text.strip():
        raise _refusal("the expression is empty. Write one, such as mean(nir) > 40.", text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(_wrapped(text), mode="eval").body
    except SyntaxError as error:
        raise _syntax_mistake(error, text) from None
    except (RecursionError, MemoryError):
        raise _refusal(TOO_DEEP, text) from None
    except ValueError:
        raise _refusal("the expression holds a character that cannot be read. Retype it.", text) from None
    if (tree.lineno, tree.col_offset) == (1, 0):
        # The tree swallowed the wrapping bracket, as "a, b" and "a) + (b" do.
        hint = "Write decimals with a point, and lists in [ ]." if "," in text else "Check the brackets."
        raise _refusal(f"this is not one expression. {hint}", text, max(text.find(","), 0))
    return Parsed(text, tree)


def _wrapped(text: str) -> str:
    # Brackets let an expression be indented and run over several lines.
    return "(" + text.replace("\r", " ") + "\n)"


def _syntax_mistake(error: SyntaxError, text: str) -> RulesError:
    if "too many nested" in error.msg:
        return _refusal(TOO_DEEP, text)
    if text.count("(") != text.count(")"):
        return _refusal("the brackets do not pair up. Add or remove one.", text, len(text.rstrip()) - 1)
    # A name in quotes may hold any sign or word.
    outside_quotes = re.sub(r"\"[^\"]*\"|'[^']*'", lambda name: '"' * len(name[0]), text)
    for pattern, hint in _HABITS.items():
        if match := re.search(pattern, outside_quotes):
            return _refusal(f"cannot read this expression. {hint}", text, match.start())
    lines = _wrapped(text).split("\n")[: (error.lineno or 1) - 1]
    start = sum(len(line) + 1 for line in lines) + (error.offset or 1) - 2
    hint = "Look for a missing operator or comma; put names with spaces in quotes."
    return _refusal(f"cannot read this expression. {hint}", text, min(max(start, 0), len(text) - 1))


def _refusal(message: str, text: str, start: int = 0) -> RulesError:
    return RulesError([Mistake(message, text=text, span=(start, start + 1))])
