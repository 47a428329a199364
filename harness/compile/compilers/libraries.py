"""The headers of installed packages, and what PyTorch's extensions are built with."""

import importlib.util
import re
import sysconfig
from pathlib import Path

from harness.compile.host.program import SourceTree
from harness.system.toolkit import include_folders, wheel_roots

PACKAGE_FOLDERS = {
    "torch": ("include", "include/torch/csrc/api/include"),
    "cutlass_library": ("source/include", "source/tools/util/include"),
}
TORCH_HEADER = re.compile(r"(torch|ATen|c10)/")
# As torch.utils.cpp_extension defines them. Projects that compute with CUDA's own halves undefine the second lot.
TORCH_MACROS = {"TORCH_EXTENSION_NAME": "extension", "TORCH_API_INCLUDE_EXTENSION_H": "1"}
NO_HALF_OPERATORS = dict.fromkeys(
    (
        "__CUDA_NO_HALF_OPERATORS__",
        "__CUDA_NO_HALF_CONVERSIONS__",
        "__CUDA_NO_BFLOAT16_CONVERSIONS__",
        "__CUDA_NO_HALF2_OPERATORS__",
    ),
    "1",
)
# PyTorch's CUDA headers name these types, and a CPU-only PyTorch comes without the libraries that declare them.
_HANDLES = (
    "#pragma once\n#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n#include <library_types.h>\n"
    + "".join(
        f"typedef struct {name}Context* {name}Handle_t;\ntypedef int {name.removesuffix('Dn')}Status_t;\n"
        for name in ("cublas", "cublasLt", "cusparse", "cusolverDn")
    )
)
STAND_IN_FOLDER = "stand_ins"
TORCH_STAND_INS = {
    f"{STAND_IN_FOLDER}/harness_handles.h": _HANDLES,
    f"{STAND_IN_FOLDER}/c10/cuda/impl/cuda_cmake_macros.h": "",
} | {
    f"{STAND_IN_FOLDER}/{name}.h": '#include "harness_handles.h"\n'
    for name in ("cublas_v2", "cublasLt", "cusparse", "cusolverDn", "cusolver_common")
}


def uses_torch(program: SourceTree) -> bool:
    return any(TORCH_HEADER.match(name) for file in program.files.values() for name in file.missing)


def library_folders() -> list[Path]:
    """Found without importing the packages, which takes seconds."""
    folders = [
        Path(place, folder)
        for package, inside in PACKAGE_FOLDERS.items()
        if (spec := importlib.util.find_spec(package))
        for place in spec.submodule_search_locations or ()
        for folder in inside
    ]
    # Not a toolkit's: naming nvcc's own folders again would move them behind the wheels' of another release.
    wheels = (folder for folder in include_folders() if any(map(folder.is_relative_to, wheel_roots())))
    return [*filter(Path.is_dir, folders), Path(sysconfig.get_path("include")), *wheels]
