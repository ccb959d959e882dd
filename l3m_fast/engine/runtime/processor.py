"""Which instructions multiply small integers on the processor that Numba compiles for."""

from typing import Any

from llvmlite import ir
from numba import config
from numba.core import registry
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

TARGET: tuple[str, str, str] = registry.cpu_target.target_context.codegen().magic_tuple()
"""The platform, the processor's name and its features, after any NUMBA_ settings."""


def _family() -> str:
    features = TARGET[2].split(",")
    for name in ("avx512vnni", "avx512bw", "avxvnni", "avx2", "dotprod"):
        if f"+{name}" in features:
            return name
    # On ARM, LLVM may leave the dot product off its list. NumPy asks the operating system.
    allowed = config.CPU_NAME != "generic" and "-dotprod" not in features
    return "dotprod" if allowed and __cpu_features__.get("ASIMDDP") else "portable"


FAMILY = _family()
"""Named as LLVM names the feature: dotprod is NEON's dot product, and the avx ones are x86."""

LANES = 16 if FAMILY.startswith("avx512") else 8 if FAMILY.startswith("avx") else 4
"""The 32-bit numbers in a register."""

REGISTERS = 32 if LANES == 16 or TARGET[0].startswith(("aarch64", "arm64")) else 16

SPARE_ADDERS = FAMILY == "avx512vnni" and TARGET[1].startswith("znver")
"""AMD's Zen adds vectors and multiplies them on separate ports, which Intel's processors share."""


def allow_dot_product(builder: Any) -> None:
    """Let the function that is being emitted use NEON's dot product, listed or not."""
    features = ",".join(filter(None, (TARGET[2], "+neon", "+dotprod")))
    attributes: ir.FunctionAttributes = builder.function.attributes
    set.add(attributes, f'"target-features"="{features}"')  # llvmlite's own `add` would refuse it
