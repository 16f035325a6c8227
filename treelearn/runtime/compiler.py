"""A faster numba compiler pipeline for internal functions, which are only ever linked into kernels.

By default, numba optimizes each function and generates machine code for it, then repeats both in every caller.
This module relies on private names in numba; tests/runtime/test_jit.py fails if they are removed.
"""

from types import SimpleNamespace

from numba.core import codegen, compiler, compiler_machinery


class LinkOnlyCompiler(compiler.Compiler):
    """Runs numba's default passes, but defers LLVM optimization and code generation to the calling kernel."""

    def define_pipelines(self) -> list[compiler_machinery.PassManager]:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()


class _LinkOnlyLibrary(codegen.JITCodeLibrary):
    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0
