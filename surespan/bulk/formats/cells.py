"""Keeping text as text in a spreadsheet, by a leading apostrophe that can be taken off again."""

import regex

# A spreadsheet runs these, so a text could read the sheet or start a program.
_FORMULA = regex.compile(r"'*(?:[\t\r\n]|[\s\p{C}]*[=+\-@＝＋－＠])")
_NEGATIVE_NUMBER = regex.compile(r"-[0-9]+(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)?")
# It turns these into numbers, dates and truth values: 007 into 7, and 1/2 into 2 January.
_VALUE = regex.compile(r"'*+(?:(?=\D*\d)[\d\s\p{P}\p{S}eE]+|\s*(?i:true|false)\s*)")


def guarded(cell: str, *, is_text: bool) -> str:
    """`is_text` marks the text's column. In the others, numbers and dates stay as they are."""
    return f"'{cell}" if _needs_guard(cell, is_text) else cell


def unguarded(cell: str, *, is_text: bool) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell[1:], is_text) else cell


def _needs_guard(cell: str, is_text: bool) -> bool:
    if is_text:
        return bool(_FORMULA.match(cell) or _VALUE.fullmatch(cell))
    return bool(_FORMULA.match(cell)) and not _NEGATIVE_NUMBER.fullmatch(cell)
