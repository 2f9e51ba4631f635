"""Lines such as `# text = ...`, which say something about the sentence that follows."""

import json
import re
from contextlib import suppress

# No row of a word and a tag starts like this, so these need no second look.
COMMENT = re.compile(r"# (id |newdoc\b|newpar\b|[\w.:-]+( \w+)? +=(\s|$))")

# HIPE puts a namespace before each key, as in `hipe2022:date`.
_PAIR = re.compile(r"#+\s?(?:\w+:)?(?P<key>[\w.-]+(?:\s\w+)?)\s*=\s?(?P<value>.*)")
_MULTICONER = re.compile(r"# id (?P<id>[^\s=]+)(?P<pairs>.*)")
_QUOTED = re.compile(r'"(# (?:[^"]|"")*)"(?:[\t,;](?:"")?)*')
_GENRE = re.compile(r"[a-z]+(?=-)")


def unquoted_comment(line: str) -> str:
    """Remove the quotes that a spreadsheet may put around a comment, as around any cell."""
    match = _QUOTED.fullmatch(line)
    if match and COMMENT.match(match[1]):
        return match[1].replace('""', '"')
    return line


def comment_values(line: str) -> dict[str, str]:
    """Read a comment. A key that ends in `_json` has a JSON string, for what no line can hold."""
    if match := _MULTICONER.fullmatch(line):
        return {"id": match["id"], **dict(re.findall(r"(\w+)=(\S+)", match["pairs"]))}
    if line.startswith("###MEDLINE:"):
        return {"newdoc id": line.partition(":")[2].strip()}
    match = _PAIR.fullmatch(line)
    if not match:
        if line.startswith(("# newdoc", "#begin document")):
            return {"newdoc": ""}
        return {}
    key = " ".join(match["key"].split())
    value = match["value"].strip(" \t")
    if key.endswith("_json") and value.startswith('"'):
        with suppress(ValueError):
            return {key.removesuffix("_json"): json.loads(value)}
    return {key: value}


def sentence_fields(values: dict[str, str]) -> dict[str, str]:
    """Return a sentence's fields, with the genre that an id such as `email-0001` gives."""
    fields = {}
    if genre := _GENRE.match(values.get("sent_id", "")):
        fields["genre"] = genre[0]
    for key, value in values.items():
        if not key.startswith("newpar"):
            fields[key] = value
    return fields
