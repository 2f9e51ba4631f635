"""Street lines, boxes and postcodes. Towns and countries are left to the model."""

import regex

from surespan.rules.detectors.cues import (
    ASSIGNS,
    CUE_END,
    CUE_START,
    FEW_WORDS,
    JOINT,
    Spans,
    digit_count,
    values,
)

_HOUSE = r"\d{1,5}(?:[A-Za-z]|[-/]\d{1,4}[A-Za-z]?)?(?![\w%]|[.,:]\d)"
_NAME = r"(?:\p{Lu}[\p{L}'’\-]{0,25}+\.?|\d{1,3}(?i:st|nd|rd|th))"
_CLEAR_KINDS = "street|st|road|rd|avenue|ave|boulevard|blvd|lane|crescent|terrace|parkway|pkwy"
_KINDS = (
    rf"(?=\p{{Lu}})(?i:{_CLEAR_KINDS}|drive|dr|ln|court|ct|place|pl|square|sq|way|close|circle|cir"
    "|gardens|grove|mews|row|walk|hill|highway|hwy|trail|plaza|parade|quay|wharf|loop|broadway)"
)
_UNIT = (
    r"(?:(?:\b(?i:apt|apartment|flat|suite|ste|unit|floor|room|building|bldg)\.? #?|#)"
    r"(?:[A-Za-z]?-?\d{1,5}[A-Za-z]?|[A-Z])\b|\d\d?[ºª°] ?[A-Z]?\b)"
)
# "12 elm street", and not "10 minutes down the road" or "a 4 lane road".
_PLAIN_WORD = (
    r"(?!(?:the|a|an|of|on|in|to|for|and|per|this|that|my|lane|way|miles?|km|min\w*|[ap]m)\b)"
    r"\p{Ll}{2,20}"
)
_ENGLISH = (
    rf"{_HOUSE},? (?:(?:{_NAME} ){{1,4}}{_KINDS}|Broadway"
    rf"|(?:(?:{_PLAIN_WORD}|{_NAME}) ){{1,2}}(?:{_CLEAR_KINDS}))\b"
    r"(?: (?:[NS][EW]?|[EW]|North|South|East|West)\b)?"
)
_GERMANIC = (
    r"\p{Lu}[\p{L}\-]{1,40}?(?:[sS]tra(?:ß|ss)e|[sS]tr\.|weg|gasse|platz|allee|damm|ufer|straat"
    r"|laan|gracht|plein|kade|gatan|vägen|gade|vej|veien|gata|katu"
    rf"| (?:Stra(?:ß|ss)e|Str\.|Weg|Platz|Allee)) ?{_HOUSE}"
)
_ROMANCE_NAME = (
    r"(?:(?:d[aeiou]s?|del|dell[aeo]|l[ae]s?|los) |[dl]['’]){0,2}"
    rf"{_NAME}(?: (?:d[aeiou]s? |del )?{_NAME}){{0,3}}"
)
_ROMANCE = (
    rf"{_HOUSE}(?: bis)?,? (?i:rue|avenue|boulevard|place|chemin|allée|impasse|quai|route) "
    rf"{_ROMANCE_NAME}"
    r"|(?:Calle|Avenida|Avda\.|Av\.|Paseo|Plaza|Carrer|Rua|Via|Viale|Piazza|Corso|Rue|[Uu]l\.) "
    rf"{_ROMANCE_NAME},? (?:n[º°.] ?)?{_HOUSE}"
)
_BOX = r"(?i:p\.? ?o\.? box|postfach|postbus) \d{1,6}\b"
_STREET = regex.compile(
    rf"(?<![\w.:/\-])(?:{_UNIT},? )?(?:{_ENGLISH}|{_GERMANIC}|{_ROMANCE}|{_BOX})"
    rf"(?:\.?,? {_UNIT}){{0,2}}"
)

_STATES = (
    "A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ADLN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HKR]|PA|RI|S[CD]"
    "|T[NX]|UT|V[AT]|W[AIVY]"
)
_BRITISH = r"[A-PR-UWYZ][A-HK-Y]?\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}"
_LOWER_BRITISH = r"[a-z]{1,2}\d[a-z\d]? \d(?![kmgt]b|nd|rd|st|th|px|hz|ft)[abd-hjlnp-uw-z]{2}"
_CANADIAN = r"[ABCEGHJ-NPRSTVXY]\d[A-Z] ?\d[A-Z]\d"
_ANY_POSTCODE = (
    r"(?:\d{5}-\d{3,4}|\d{2,4}-\d{3,4}|\d{4} ?[A-Z]{2}|\d{3} \d{2,3}|(?:[A-Z]{1,2}-)?\d{4,6}"
    r"|(?i:[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2})|[A-Z]\d\d [A-Z\d]{4})(?![\w\-/]|[.:]\d)"
)
_POSTCODE = regex.compile(
    rf"\b(?P<value>{_BRITISH}|{_LOWER_BRITISH}|{_CANADIAN})\b"
    rf"|(?<=\p{{L}}(?:, |(?<=\p{{Ll}}) (?!ID|IN|OR|OK)))(?:{_STATES}),? {{1,2}}"
    r"(?P<value>\d{5}(?:-\d{4})?)\b"
    r"|\b(?:NSW|VIC|QLD|TAS) (?P<value>\d{4})\b"
    rf"|{CUE_START}(?i:zip(?:{JOINT}code)?|post(?:al)?{JOINT}code|plz|eircode){CUE_END}"
    rf"{FEW_WORDS}(?P<value>{_ANY_POSTCODE})"
)
# After a street line: a unit, and a postcode before or after the town.
_REST = regex.compile(
    rf"\.?(?:[,\s]{{1,8}}(?P<value>{_UNIT}))?[,;|^\s\-]{{1,8}}"
    r"(?:(?!(?i:in|on|since|by|until|from|and|at|for|tel|phone|fax|order)\b)"
    rf"\p{{L}}[\p{{L}}'’\-]{{0,25}}+[,;|^\s\-]{{1,8}}){{0,5}}(?P<value>{_ANY_POSTCODE})"
)
# After a cue, any run of names and numbers that has both.
_WORD = r"(?:[\p{Lu}\d#][\w.'’/\-º]{0,30}+(?<![a-z]{5}\.)|d[aeiou]s?|del|l[ae]s?|van|der|am)"
_CUED = regex.compile(
    rf"{CUE_START}(?<!(?i:mail|ip|mac|web|memory|wallet|server){JOINT})"
    rf"(?i:(?:address|street)(?:{JOINT}line)?{JOINT}\d?)(?:{ASSIGNS}\"?| is )"
    rf"(?P<value>{_WORD}(?:,? {_WORD}(?![\w:@])){{1,14}})(?<!\.)"
)


def find_addresses(text: str) -> Spans:
    """Find street lines with a house number, and postcodes."""
    for street in _STREET.finditer(text):
        yield street.span()
        if rest := _REST.match(text, street.end()):
            yield from rest.spans("value")
    yield from values(_POSTCODE, text)
    for start, end in values(_CUED, text):
        if digit_count(text[start:end]):
            yield start, end
