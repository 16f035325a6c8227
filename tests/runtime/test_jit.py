"""The compilation decorators, and the private library names that they depend on."""

import ast
from pathlib import Path

import dask.dataframe
import numba
import numpy as np
import pytest
from numba.core import caching, codegen

import treelearn as tl
from tests.runtime.helpers import run_python


def test_kernels_run_with_numba_disable_jit(tmp_path):
    code = "import treelearn as tl; print(tl.discretizers.EqualFrequency(2)([1, 2, 8, 9], [[1]] * 4))"
    assert run_python(code, NUMBA_DISABLE_JIT="1", NUMBA_CACHE_DIR=str(tmp_path)) == "[5.]"


def test_required_private_library_names_exist():
    def allocate(n):
        return np.empty(n).size

    assert numba.njit(allocate, _nrt=True)(2) == 2
    with pytest.raises((numba.TypingError, RuntimeError)):
        numba.njit(allocate, _nrt=False)(2)
    assert isinstance(numba.njit(allocate)._cache, caching.NullCache)
    assert {"_cache_file", "_impl"} <= vars(caching.FunctionCache(allocate)).keys()
    assert caching.InTreeCacheLocator in caching.FunctionCache._impl_class._locator_classes
    assert {"_optimize_final_module", "_finalize_final_module"} <= vars(codegen.CPUCodeLibrary).keys()
    compiled = numba.njit("int64(int64)")(allocate).overloads[numba.int64,]
    assert compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    convention = compiled.target_context.call_conv
    assert {"get_function_type", "call_function", "return_status_propagate"} <= set(dir(convention))
    assert list(dask.dataframe.from_dict({"a": [1]}, npartitions=1)._meta) == ["a"]


def test_no_private_library_name_is_imported():
    for path in Path(tl.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and not node.module.startswith(("treelearn", "__future__")):
                names = [*node.module.split("."), *(name.name for name in node.names)]
                assert not [name for name in names if name.startswith("_")], path
