"""Choose an LLVM that Sionna can run on. With 16 or older it aborts the whole process."""

import os
import re
import sys
from pathlib import Path

from ccjax.base.errors import InputError

OLDEST = 17  # the first that can compile Sionna's kernels
# Where system packages and conda put it.
FOLDERS = ("/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib", f"{sys.prefix}/lib")
ADVICE = (
    f"Ray tracing needs LLVM {OLDEST} or newer: run `sudo apt-get install libllvm19` "
    "(macOS: `brew install llvm`), or set DRJIT_LIBLLVM_PATH to such a library."
)


def newest_llvm(folders: tuple[str, ...] = FOLDERS) -> Path | None:
    """The newest LLVM library in `folders`, if it is new enough."""
    found = [
        (int(version[1]), path)
        for folder in folders
        for path in Path("/").glob(f"{folder.lstrip('/')}/libLLVM*.so*")
        if (version := re.match(r"libLLVM(?:-|\.so\.)(\d+)", path.name))
    ]
    return max(found)[1] if found and max(found)[0] >= OLDEST else None


def require_llvm() -> None:
    """Point Dr.Jit at a working LLVM, unless it has a GPU. Call this before importing Sionna."""
    if library := newest_llvm():
        os.environ.setdefault("DRJIT_LIBLLVM_PATH", str(library))
    import drjit

    if drjit.has_backend(drjit.JitBackend.CUDA):
        return
    if not drjit.has_backend(drjit.JitBackend.LLVM) or drjit.detail.llvm_version()[0] < OLDEST:
        raise InputError(ADVICE)


if __name__ == "__main__":
    try:
        require_llvm()
    except InputError as error:
        sys.exit(str(error))
