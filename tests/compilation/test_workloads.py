"""The workloads that compile the kernels ahead of their first use."""

from tests.runtime.helpers import run_python

# Prints the functions that are compiled, instead of loaded from the cache, while the script's body runs.
LISTENER_SCRIPT = """
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    {body}
print(*sorted({{entry.data["dispatcher"].py_func.__name__ for _, entry in recorder.buffer}}))
"""
# Prints the kernels that have no file in the cache.
COVERAGE_SCRIPT = """
import importlib, pkgutil, treelearn
from treelearn.runtime.cache import _KernelCache
for module in pkgutil.walk_packages(treelearn.__path__, "treelearn."):
    for name, value in {} if module.name.endswith("__main__") else vars(importlib.import_module(module.name)).items():
        if isinstance(cache := getattr(value, "_cache", None), _KernelCache):
            prefix = cache._cache_file.path_prefix
            if not any(prefix.parent.glob(f"{prefix.name}.*.nbc")):
                print(name)
"""


def test_nothing_is_compiled_after_the_compile_command(tmp_path):
    run_python("from treelearn.cli.main import run_command; assert run_command(['compile']) == 0")
    assert run_python(COVERAGE_SCRIPT) == ""
    arguments = ["fit", "examples/mlc_churn.csv", "--target", "churn", "--json", "-o", str(tmp_path / "model.json")]
    body = (
        f"from treelearn.cli.main import run_command; assert run_command({arguments}) == 0; print('compiled:', end='')"
    )
    assert run_python(LISTENER_SCRIPT.format(body=body)).endswith("compiled:")


def test_concurrent_workload_does_not_need_the_grower():
    code = """
from treelearn.compilation.workloads import compile_other_fit_kernels
from treelearn.training.evidence import _test_splits
from treelearn.training.grower.loop import grow_nodes
compile_other_fit_kernels()
print(len(_test_splits.overloads), len(grow_nodes.overloads))
"""
    assert run_python(code) == "1 0"
