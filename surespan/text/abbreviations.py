"""English abbreviations whose full stop is part of the word. Part of version 1 of the rules."""

# These stand before a name, so a sentence never ends with one.
_TITLES = """
Adm Amb Assoc Atty Brig Capt Cdr Cmdr Col Cpl Det Dr Drs Fr Ft Gen Gov Hon Insp Lt Maj Messrs Mlle
Mme Mr Mrs Ms Msgr Mt Mx Pres Prof Pvt Rep Reps Rev Rt Sen Sens Sgt Sra Ste Supt
"""

_OTHERS = """
Assn Ave Bhd Blvd Bros Cie Co Corp Cos Dept Esq Hwy Inc Inst Intl Jr Ltd Mfg Pte Pty Rd Sq Sr St
Univ Jan Feb Apr Aug Sep Sept Oct Nov Dec Fig Figs Vol
Ala Ariz Calif Colo Conn Fla Ga Kan Ky Md Mich Minn Mont Neb Nev Okla Tenn Va Vt Wis Wyo
"""

_LOWER_CASE = "approx cf etc v viz vol vs"


def _pattern(names: list[str]) -> str:
    return "(?:" + "|".join(sorted({*names, *(name.upper() for name in names)})) + ")"


# Regular expressions for the word without its full stop.
TITLE = _pattern(_TITLES.split())
ABBREVIATION = _pattern(f"{_TITLES} {_OTHERS} {_LOWER_CASE}".split())
