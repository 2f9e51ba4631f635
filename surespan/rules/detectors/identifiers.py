"""The numbers of a person, an account or a case."""

import regex
from stdnum.br import cpf
from stdnum.ch import ssn as ahv
from stdnum.cn import ric
from stdnum.es import nif
from stdnum.fi import hetu
from stdnum.in_ import aadhaar, pan
from stdnum.it import codicefiscale
from stdnum.se import personnummer

from surespan.rules.detectors.cues import CUE_END, CUE_START, JOINT, Spans, digit_count

# Shapes that need no cue, each with its checks if it has any.
_SHAPES = {
    r"\d{3}\.\d{3}\.\d{3}-\d\d": [cpf.is_valid],
    r"756\.\d{4}\.\d{4}\.\d\d": [ahv.is_valid],
    r"\d{6}(?:19|20)\d{9}[\dX]": [ric.is_valid],
    r"[\dXYZ]\d{7}-?[A-Z]": [nif.is_valid],
    r"\d{6}[-A]\d{3}[\dA-Y]": [hetu.is_valid, personnummer.is_valid],
    r"(?<!\d )\d{4} \d{4} \d{4}(?! \d)": [aadhaar.is_valid],
    r"[A-Z]{5}\d{4}[A-Z]": [pan.is_valid],
    r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]": [codicefiscale.is_valid],
    # American and British social security, a court's case, and a network card.
    r"\d{3}-\d\d-\d{4}": [],
    r"[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]": [],
    r"(?!(?:19|20)\d\d/)\d{4,6}/\d\d|\d:\d\d-[a-z]{2}-\d{3,6}(?:-[A-Z]{2,4}){0,2}": [],
    r"[0-9A-Fa-f]{2}(?:[:-][0-9A-Fa-f]{2}){5}": [],
}
_SHAPED = regex.compile(
    r"(?<![A-Za-z\d]|\d[-/.:])(?:"
    + "|".join(f"({shape})" for shape in _SHAPES)
    + r")(?![A-Za-z\d]|[-/.:]\d)"
)
_CHECKS = list(_SHAPES.values())

_NUMBER = r"(?:numbers?|nos?|nr|num|id|ref|reference|code)"
_CUE = (
    rf"(?:ssn|social{JOINT}security|passport|mrn|nhs|nino|national{JOINT}(?:insurance|id)|medicare"
    rf"|medicaid|aadhaar|dni|cpf|bsn|ein|itin|utr|npi|vin|imei|sort{JOINT}code|acct|a/c|account"
    rf"|(?:driver'?’?s?|driving){JOINT}licen[cs]e|(?:number|licen[cs]e){JOINT}plate|id{JOINT}card"
    rf"|routing|docket|case|claim|policy)(?:{JOINT}{_NUMBER})?"
    r"|(?:patient|member|membership|customer|client|employee|staff|student|user|tax|taxpayer|vat"
    r"|record|chart|insurance|subscriber|application|file|registration|licen[cs]e|badge"
    r"|personal|identity|identification|id|ni|sin|tin|visa|permit|loan|booking|reference|flyer"
    rf"|hospital|payroll|voter|pension|loyalty|meter)(?:{JOINT}{_NUMBER}|(?= ?#))"
    r"|(?:my|his|her|their|your|our) (?:id|ref|reference)"
    r"|last (?:four|4)(?: [a-z]{1,10}){0,5}|(?:card|account|number) ending(?: in| with)?"
)
_VALUE = (
    r"(?-i:(?:[A-Z]{1,4} (?=\d))?)(?=[A-Z\-/]{0,12}\d)[A-Z\d]{1,24}+(?:[-/.:][A-Z\d]{1,24}+){0,6}+"
    r"(?: (?!\d\d?(?:\.| (?-i:[A-Z][a-z]))|\d+[-/:]\d)"
    r"(?-i:\d[A-Z\d]{1,7}|[A-Z]{1,3}(?<! [AI](?= ))(?!\w))\b){0,4}"
)
_CUED = regex.compile(
    rf"(?i){CUE_START}(?:{_CUE}){CUE_END}(?:[\s\"'*.,:=#(>]{{1,8}}(?:is|was|are|of|reads)\b)?"
    rf"[\s\"'*.:=#(>\-]{{0,12}}(?P<value>{_VALUE})"
    rf"(?:(?:, | and | or )(?=\d)(?P<value>{_VALUE})){{0,20}}"
)
_YEAR_OR_AMOUNT = regex.compile(r"(?:19|20)\d\d|\d+\.\d\d?|\d{4}-\d\d-\d\d.*")
_FEWEST_DIGITS = 3
_SHORTEST = 4


def find_identifiers(text: str) -> Spans:
    """Find national numbers by their form, and any code after a cue such as "passport"."""
    for match in _SHAPED.finditer(text):
        checks = _CHECKS[(match.lastindex or 0) - 1]
        if not checks or any(is_valid(match[0]) for is_valid in checks):
            yield match.span()
    for match in _CUED.finditer(text):
        for start, end in match.spans("value"):
            if _is_code(text[start:end]):
                yield start, end


def _is_code(value: str) -> bool:
    has_enough = digit_count(value) >= _FEWEST_DIGITS or not value.isdigit()
    return len(value) >= _SHORTEST and has_enough and not _YEAR_OR_AMOUNT.fullmatch(value)
