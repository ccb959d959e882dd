"""A shorter route through Numba's compiler.

Numba optimises each function and makes machine code of it, then does both again inside every
caller. Here a kernel is only translated to LLVM's intermediate form. An entry links in all the
kernels that it reaches, and that whole is optimised once.
"""

import gc
from collections.abc import Callable
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler, compiler_machinery, registry, typed_passes, untyped_passes

_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)
"""Numba's other passes serve closures, `with` blocks and array expressions. Kernels have none."""


class _Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = compiler_machinery.PassManager("kernel")
        for step in _PASSES:
            manager.add_pass(step)
        manager.finalize()
        return [manager]


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """One function's LLVM module, which stays as it is unless the function is an entry."""

    def _optimize_functions(self, module: Any) -> None:
        pass

    def add_linking_library(self, library: Any) -> None:
        self._linking_libraries.append(library)

    def finalize(self) -> None:
        module, reached = self._final_module, list(dict.fromkeys(self._linking_libraries))
        own = {function.name for function in module.functions if not function.is_declaration}
        for library in reached:
            if isinstance(library, _Library):
                reached += [
                    x for x in dict.fromkeys(library._linking_libraries) if x not in reached
                ]
                module.link_in(library._final_module, preserve=True)
        for library in reached:  # Numba's own helpers are linked only if already called for
            if not isinstance(library, _Library):
                module.link_in(library._get_module_for_linking(), preserve=True)
        for function in module.functions:
            if not function.is_declaration and function.name not in own:
                function.linkage = binding.Linkage.internal
        builder = self._codegen._pass_builder()
        builder.getModulePassManager().run(module, builder)
        self._finalize_final_module()


def translate(function: Callable[..., Any], arguments: tuple[Any, ...], **options: Any) -> Any:
    """Compile a function for some argument types and Numba options. Returns a `CompileResult`."""
    target, flags = registry.cpu_target, compiler.Flags()
    shared = {"nopython": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    target.options.parse_as_flags(flags, shared | {"fastmath": False} | options)
    flags.no_compile = flags.no_cpython_wrapper
    library = _Library(target.target_context.codegen(), function.__qualname__)
    library.enable_object_caching()
    contexts = target.typing_context, target.target_context
    collecting = gc.isenabled()
    gc.disable()  # the compiler makes millions of objects, and keeps most
    try:
        result = _Pipeline(*contexts, library, arguments, None, flags, {}).compile_extra(function)
    finally:
        if collecting:
            gc.enable()
    # `print` in a kernel needs the kernel's environment, which Numba sets only for the entry.
    for environment in [] if flags.no_compile else result._find_referenced_environments():
        library.codegen.set_env(environment.env_name, environment)
    return result
