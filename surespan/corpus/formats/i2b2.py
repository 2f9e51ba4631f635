"""The XML of i2b2, n2c2 and MAE: a TEXT and its TAGS, one document to a file."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from surespan.corpus.formats.marks import Mark, best_fitting, checked, spans_of
from surespan.corpus.formats.text_files import read_source
from surespan.corpus.source import Located, Source
from surespan.errors import first_line
from surespan.spans import Example, Offsets

_UNITS: tuple[Offsets, ...] = ("codepoint", "utf16")
# MAE writes 0~5, or 0~5,9~12 for a discontinuous span.
_MAE_BOUNDS = re.compile(r"(?P<start>\d+)~(\d+,\d+~)*(?P<end>\d+)")


def is_i2b2(content: str) -> bool:
    content = content.strip()
    is_xml = content.startswith("<?xml") or (content.startswith("<") and content.endswith(">"))
    return is_xml and "<TEXT>" in content


def xml_files(folder: Path) -> list[Path]:
    return sorted(folder.rglob("[!.]*.xml"))


def folder_examples(source: Source) -> Iterator[Located]:
    for path in xml_files(source.path):
        name = path.relative_to(source.path).as_posix()
        yield from file_examples(read_source(replace(source, path=path)), source, name)


def file_examples(content: str, source: Source, name: str) -> Iterator[Located]:
    """Read the document of the file `name`, unless nobody has annotated it."""
    source.allow_only(["encoding", "offsets", "label"], "i2b2's XML")
    root = _parsed(content, source, name)
    texts = root.findall("TEXT")
    tags = root.find("TAGS")
    if len(texts) != 1 or len(texts[0]):
        problem = "the XML is not i2b2's or MAE's. Its root needs one <TEXT> of plain text"
        raise source.error(name, f"{problem}, and <TAGS> with the offsets of the spans.")
    if tags is None:
        source.note(name, "left out a text with no <TAGS>")
        return
    marks = list(_marks(tags, source, name))
    # An XML parser gives every line end as \n, and the offsets may count two characters for it.
    text = texts[0].text or ""
    text = best_fitting((text, text.replace("\n", "\r\n")), marks, _UNITS)
    spans = spans_of(marks, text, source, name, units=_UNITS)
    # Each split has its own 1.xml, so a name would not tell one document from another.
    yield Located(name, Example(text, spans, fields={"file": name}))


def _parsed(content: str, source: Source, name: str) -> ElementTree.Element:
    if "<!ENTITY" in content:
        problem = "the XML declares an entity, which could expand without limit"
        raise source.error(name, f"{problem}. Write its text out, and remove the declaration.")
    try:
        return ElementTree.fromstring(content.lstrip())
    except ElementTree.ParseError as error:
        raise source.error(name, f"not valid XML ({first_line(error)}). Export it again.") from None


def _marks(tags: ElementTree.Element, source: Source, name: str) -> Iterator[Mark]:
    for tag in tags.iterfind(".//*"):
        values: dict[str, str | None] = dict(tag.attrib)
        if bounds := _MAE_BOUNDS.fullmatch(tag.get("spans", "")):
            values |= bounds.groupdict()
            if "," in bounds[0]:
                source.note(name, "read a discontinuous span as one, with what lies between")
                values["text"] = None
        if values.get("start") in (None, "-1"):
            source.note(name, "left out a tag that marks no text")
            continue
        values["label"] = _label(tag, source.options.label)
        yield checked(Mark, values, source, f"{name}, tag {tag.get('id', tag.tag)!r:.40}")


def _label(tag: ElementTree.Element, attribute: str | None) -> str | None:
    if attribute is None:
        return tag.get("TYPE") or tag.tag
    if attribute == "element":
        return tag.tag
    return tag.get(attribute)
