"""Construction and serialization of PMML's XML elements."""

import re
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, indent, tostring
from xml.sax.saxutils import unescape

from treelearn.data.schema import Category

INVALID_XML_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
STRING_CONSTANT_PATTERN = re.compile(r'(<Constant dataType="string"[^>]*?)(?: />|>([^<]*)</Constant>)')


def serialize_document(document: Element) -> str:
    """Format ``document`` as XML, with string constants as CDATA.

    Outside CDATA, pypmml discards the text before an entity reference, a "]" or a supplementary character.
    """
    indent(document)
    text = STRING_CONSTANT_PATTERN.sub(
        lambda match: f"{match[1]}><![CDATA[{unescape(match[2] or '')}]]></Constant>", tostring(document, "unicode")
    )
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def infer_data_type(values: Sequence[Category]) -> str:
    """Return the PMML data type that represents all ``values`` exactly."""
    if all(isinstance(value, bool) for value in values):
        return "boolean"
    if any(isinstance(value, str | bool) or abs(value) > 2**53 for value in values):
        return "string"
    return "integer" if all(isinstance(value, int) and abs(value) < 2**31 for value in values) else "double"


def build_element(tag: str, *children: Element, text: object = None, **attributes: object) -> Element:
    """Build an element whose attributes and text are formatted as XML values."""
    element = Element(tag, {name: _format_xml_value(value) for name, value in attributes.items()})
    element.extend(children)
    element.text = None if text is None else _format_xml_value(text)
    return element


def _format_xml_value(value: object) -> str:
    if isinstance(value, str) and INVALID_XML_CHARACTERS.search(value):
        raise ValueError(f"XML cannot represent the control character in {value!r}.")
    return str(value).lower() if isinstance(value, bool) else str(value)


def build_comparison(field: str, operator: str, value: Category | None = None) -> Element:
    """Build a SimplePredicate."""
    attributes = {} if value is None else {"value": value}
    return build_element("SimplePredicate", field=field, operator=operator, **attributes)


def join_predicates(operator: str, predicates: list[Element]) -> Element:
    """Combine ``predicates`` with ``operator``. The result for no predicates is True."""
    if len(predicates) > 1:
        return build_element("CompoundPredicate", *predicates, booleanOperator=operator)
    return predicates[0] if predicates else build_element("True")


def build_apply(function: str, *arguments: Element) -> Element:
    """Build a call of a built-in ``function``."""
    return build_element("Apply", *arguments, function=function)


def build_constant(value: Category, data_type: str = "double") -> Element:
    """Build a Constant. The empty string is marked as not missing."""
    if "\r" in str(value):
        raise ValueError(f"XML would convert the carriage return in {value!r} to a line feed.")
    if "]]>" in str(value):  # This would end the CDATA section.
        parts = re.split("(?<=]])(?=>)", str(value))
        return build_apply("concat", *(build_constant(part, "string") for part in parts))
    return build_element("Constant", text=value, dataType=data_type, **{"missing": False} if value == "" else {})


def build_ref(field: str) -> Element:
    """Build a FieldRef."""
    return build_element("FieldRef", field=field)


def build_weighted_sum(terms: Iterable[tuple[str, float]], offset: float = 0) -> Element:
    """Build the sum of ``offset`` and the products of the (field, weight) pairs in ``terms``."""
    products = (build_apply("*", build_ref(field), build_constant(float(weight))) for field, weight in terms)
    return build_apply("sum", *products, *[build_constant(float(offset))] if offset else [])


def build_output(name: str, data_type: str, expression: Element) -> Element:
    """Build an OutputField that has the value of ``expression``."""
    optype = "continuous" if data_type == "double" else "categorical"
    attributes = {"name": name, "optype": optype, "dataType": data_type, "feature": "transformedValue"}
    return build_element("OutputField", expression, **attributes)
