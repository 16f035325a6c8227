"""A parameter whose docstring lists its values is annotated with a Literal of the same values."""

import ast
import inspect
import re
from annotationlib import Format, get_annotations
from typing import TypeAliasType, get_args

import treelearn as tl
from treelearn.data.choices import DialectName
from treelearn.export.dialects import _DIALECT_ALIASES, DIALECTS
from treelearn.rules.rule_list import RuleList


def collect_literal_values(annotation):
    if isinstance(annotation, TypeAliasType):
        return collect_literal_values(annotation.__value__)
    if isinstance(annotation, str | int):
        return {annotation}
    return set().union(*map(collect_literal_values, get_args(annotation)))


def iter_documented_functions():
    """Yield each public function with its docstring. The docstring of a constructor is that of its class."""
    for value in [*(getattr(module, name) for module in (tl, tl.discretizers) for name in module.__all__), RuleList]:
        if inspect.isfunction(value):
            yield value, value.__doc__
        elif inspect.isclass(value):
            for name, method in inspect.getmembers_static(value, inspect.isfunction):
                if method.__module__.startswith("treelearn"):
                    yield method, value.__doc__ if name == "__init__" else method.__doc__


def test_annotations_match_documented_choices():
    documented, annotated = {}, {}
    for function, docstring in iter_documented_functions():
        for name, choices in re.findall(r'^\s*(\w*[a-z]) : (\{".*?\})', docstring or "", re.MULTILINE):
            annotation = get_annotations(function, format=Format.STRING)[name]
            key = f"{function.__qualname__}({name})"
            documented[key] = ast.literal_eval(choices) - {None}
            annotated[key] = collect_literal_values(eval(annotation, inspect.unwrap(function).__globals__))
    assert "TreeClassifier.__init__(criterion)" in documented
    assert annotated == documented


def test_dialect_names_match_supported_dialects():
    assert collect_literal_values(DialectName) == {*DIALECTS, *_DIALECT_ALIASES}
