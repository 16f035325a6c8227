"""Pickling through the model format. A pickle references only public classes, so it survives internal refactoring."""

import inspect
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from treelearn.data.schema import Schema
from treelearn.discretizers.registry import ABSENT_PLUG_IN_PREFIX
from treelearn.serialization.json_values import AbsentPlugIn


class PickleMixin:
    """Pickles an estimator's fitted state as the content of a model file.

    All other instance attributes, such as ``_fitted_with``, are pickled by name. Renaming one breaks existing pickles.
    """

    _fitted_attributes: tuple[str, ...]  # Omitted from the pickle, and set by `_deserialize_fitted_state`.

    @abstractmethod
    def _serialize_fitted_state(self) -> dict[str, object] | None:
        """Return the model file's content, without parameters and with class indices as labels; None if unfitted."""

    @abstractmethod
    def _deserialize_fitted_state(self, content: dict[str, object], classes: np.ndarray) -> None:
        """Restore the state that `_serialize_fitted_state` returned, with ``classes`` as the labels."""

    @property
    @abstractmethod
    def _schema(self) -> Schema: ...

    def __copy__(self) -> Self:
        clone = object.__new__(type(self))
        vars(clone).update(vars(self))
        return clone

    def __getstate__(self) -> dict[str, object]:
        from treelearn.serialization.document import FORMAT_VERSION

        attributes = {name: value for name, value in vars(self).items() if name not in self._fitted_attributes}
        state = {"version": FORMAT_VERSION, "attributes": attributes}
        if content := self._serialize_fitted_state():
            # Labels may be of any picklable type, which JSON may not support, so they are stored outside the content.
            state |= {"content": content, "classes": self._schema.classes}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        from treelearn.serialization.document import check_version

        if "version" not in state:
            raise ValueError("This pickle is from treelearn 0.1.0. Load it with that version, and write it with save.")
        check_version("This pickle", state["version"])
        # A parameter that was added after the pickle was written gets its default.
        signature = inspect.signature(get_public_class(type(self)))
        defaults = {name: parameter.default for name, parameter in signature.parameters.items()}
        attributes = defaults | state["attributes"]
        if "_fitted_with" in attributes:
            attributes["_fitted_with"] = defaults | attributes["_fitted_with"]
        vars(self).update(attributes)
        if "content" in state:
            self._deserialize_fitted_state(state["content"], state["classes"])


def get_public_class(cls: type) -> type:
    """Return ``cls`` if it is a treelearn class, or else the treelearn class that it extends."""
    return next(base for base in cls.__mro__ if base.__module__ == "treelearn")


def restore_absent_plug_ins(discretizer: object) -> object:
    """Decode the strings as which a pickle stores each `AbsentPlugIn` of a ``discretizer`` parameter."""
    if isinstance(discretizer, Mapping):
        return {key: restore_absent_plug_ins(method) for key, method in discretizer.items()}
    if isinstance(discretizer, str) and discretizer.startswith(ABSENT_PLUG_IN_PREFIX):
        return AbsentPlugIn(discretizer.removeprefix(ABSENT_PLUG_IN_PREFIX))
    return discretizer


def with_class_indices(schema: Schema) -> Schema:
    """Return a copy of ``schema`` whose class labels are their indices."""
    return replace(schema, classes=np.arange(len(schema.classes)))
