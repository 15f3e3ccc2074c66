"""Compiling kernels for this machine, and keeping the most recent ones."""

import ctypes
import itertools
import re
import weakref
from collections.abc import Callable, Hashable
from enum import IntEnum
from functools import cache, lru_cache
from typing import Any

from minigraph import core
from minigraph.core.base.c_library import C_LIBRARY
from minigraph.core.base.locks import fork_safe_lock
from minigraph.executor.llvm import disk_cache
from minigraph.executor.llvm.kernel import kernel_text
from minigraph.executor.llvm.python_api import PYTHON_API, python_function
from minigraph.executor.llvm.structure import Structure

OLDEST_LLVMLITE = (0, 45)  # Numba pins its own, so pip may leave an older one
MOST_KERNELS = 1024
MOST_PROGRAMS = 256

# LLVM's time grows faster than a function does, so a very long one gets only its quickest passes.
_MOST_LINES = 20_000

# What formulas and draws call, and what LLVM calls where the processor lacks an instruction.
# Left to itself, the linker takes each from whichever library Windows loaded last.
C_MATHS = (
    *("sin", "cos", "tan", "atan2", "log", "fmod", "tgamma"),
    *(name + suffix for name in ("fma", "floor", "rint", "trunc") for suffix in ("", "f")),
)

_lock = fork_safe_lock()  # a child that inherits LLVM in mid-compilation would hang


class Effort(IntEnum):
    """LLVM's level of optimisation."""

    LEAST = 0  # for a program that does little but call kernels
    USUAL = 1  # for a kernel, which is explicit vector code already
    MOST = 2  # for a program with loops. Only this runs the optimiser, which leaks memory each time


def why_unavailable() -> str:
    """Empty if this process can compile."""
    try:
        import llvmlite
    except ImportError:
        return "llvmlite is not installed"
    if tuple(map(int, re.findall(r"\d+", llvmlite.__version__))) < OLDEST_LLVMLITE:
        oldest = ".".join(map(str, OLDEST_LLVMLITE))
        return f"llvmlite {llvmlite.__version__} is older than {oldest}"
    return ""


class _Host:
    def __init__(self) -> None:
        import llvmlite
        from llvmlite import binding

        binding.initialize_native_target()
        features = binding.get_host_cpu_features()
        self.binding = binding
        self.vector_bytes = 64 if features.get("avx512bw") else 32 if features.get("avx2") else 16
        # Elsewhere BLAS may have instructions that we lack, such as Apple's matrix unit.
        self.multiplies_well = bool(features.get("avx2") and features.get("fma"))
        self.triple = binding.get_process_triple()
        is_arm = self.triple.startswith(("aarch64", "arm64"))
        self.vector_registers = 32 if is_arm or self.vector_bytes == 64 else 16
        self.options = {
            "cpu": binding.get_host_cpu_name(),
            "features": features.flatten(),
            # The small model aborts the process where code and constants land over 2 GiB apart.
            "reloc": "default",
            "codemodel": "jitdefault",
            "jit": True,
        }
        versions = (core.__version__, llvmlite.__version__, binding.llvm_version_info)
        # All that machine code depends on, apart from its text.
        self.identity = repr((self.triple, self.options, versions))
        self.linker = binding.create_lljit_compiler()
        self.symbols = {name: python_function(name) for name in PYTHON_API} | {
            name: ctypes.cast(C_LIBRARY[name], ctypes.c_void_p).value for name in C_MATHS
        }
        self.names = itertools.count()
        self._machines: dict[int, Any] = {}

    def machine(self, level: int) -> Any:
        """A code generator, which a process that finds its kernels on disk never needs."""
        if level not in self._machines:
            self.binding.initialize_native_asmprinter()
            target = self.binding.Target.from_triple(self.triple)
            self._machines[level] = target.create_target_machine(**self.options | {"opt": level})
        return self._machines[level]

    def load(self, text: str, effort: Effort) -> Any:
        """The linked code of `text`, from the disk if it is there."""
        key = disk_cache.key_of(self.identity, text, effort.name)
        if (machine_code := disk_cache.load(key)) is None:
            disk_cache.store(key, machine_code := self.assemble(text, effort))
        return self.link(machine_code)

    def assemble(self, text: str, effort: Effort) -> bytes:
        is_long = effort is Effort.USUAL and text.count("\n") >= _MOST_LINES
        machine = self.machine(Effort.LEAST if is_long else effort)
        with (
            self.binding.create_context() as context,
            self.binding.parse_assembly(text, context) as module,
        ):
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            module.verify()
            if effort is Effort.MOST:
                tuning = self.binding.create_pipeline_tuning_options(speed_level=2)
                tuning.loop_vectorization, tuning.slp_vectorization = True, False
                tuning.loop_unrolling = False
                builder = self.binding.create_pass_builder(machine, tuning)
                builder.getModulePassManager().run(module, builder)
            return machine.emit_object(module)

    def link(self, machine_code: bytes) -> Any:
        """A symbol that the process lacks is an exception here, not a crash at the first call."""
        library = (
            self.binding.JITLibraryBuilder().add_object_img(machine_code).add_current_process()
        )
        for name, address in self.symbols.items():
            library.import_symbol(name, address)
        return library.export_symbol("kernel").link(self.linker, f"kernel{next(self.names)}")


_host = cache(_Host)


def host() -> _Host:
    with _lock:
        return _host()


# A finaliser may run on a thread that holds any lock, so it only notes what is to be unloaded.
_libraries: dict["weakref.ref[Kernel]", Any] = {}
_dropped: list["weakref.ref[Kernel]"] = []


class Kernel:
    """Machine code, which stays loaded for as long as this object lives."""

    def __init__(self, text: str, effort: Effort = Effort.USUAL) -> None:
        with _lock:
            while _dropped:
                del _libraries[_dropped.pop()]
            library = _libraries[weakref.ref(self, _dropped.append)] = _host().load(text, effort)
            self.address: int = library["kernel"]


@lru_cache(maxsize=MOST_KERNELS)
def compiled(structure: Structure) -> Kernel:
    return Kernel(kernel_text(structure))


@cache
def routine(text: Callable[[Any], str], variant: Hashable) -> Kernel:
    return Kernel(text(variant))


@lru_cache(maxsize=MOST_PROGRAMS)
def compiled_program(text: str, optimised: bool) -> Kernel:
    return Kernel(text, Effort.MOST if optimised else Effort.LEAST)
