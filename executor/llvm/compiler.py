"""Compiling kernels for this machine, and keeping the most recent ones."""

import ctypes
import importlib.util
import itertools
import weakref
from collections.abc import Callable, Hashable
from functools import cache, cached_property, lru_cache
from typing import Any

import minigraph
from minigraph.core.locks import fork_safe_lock
from minigraph.executor.llvm import disk_cache
from minigraph.executor.llvm.driver import driver_text, loop_driver_text
from minigraph.executor.llvm.kernel import kernel_text
from minigraph.executor.llvm.structure import Structure

MOST_KERNELS = 1024

# ctypes lets go of the interpreter lock for the call.
_SIGNATURE = ctypes.CFUNCTYPE(
    None, ctypes.c_char_p, ctypes.py_object, ctypes.c_void_p, ctypes.c_int64
)

_lock = fork_safe_lock()  # a child that inherits LLVM in mid-compilation would hang


def available() -> bool:
    return importlib.util.find_spec("llvmlite") is not None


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
        self.options = {
            "cpu": binding.get_host_cpu_name(),
            "features": features.flatten(),
            "opt": 1,  # higher levels compile more slowly, and run no faster
            "reloc": "pic",
            "codemodel": "small",
            "jit": True,
        }
        versions = (minigraph.__version__, llvmlite.__version__, binding.llvm_version_info)
        # All that machine code depends on, apart from its text.
        self.identity = repr((self.triple, self.options, versions))
        self.linker = binding.create_lljit_compiler()
        self.names = itertools.count()

    @cached_property
    def machine(self) -> Any:
        """The code generator, which a process that finds its kernels on disk never needs."""
        self.binding.initialize_native_asmprinter()
        return self.binding.Target.from_triple(self.triple).create_target_machine(**self.options)

    def load(self, text: str) -> Any:
        """The linked code of `text`, from the disk if it is there."""
        key = disk_cache.key_of(self.identity, text)
        if (machine_code := disk_cache.load(key)) is None:
            disk_cache.store(key, machine_code := self.assemble(text))
        return self.link(machine_code)

    def assemble(self, text: str) -> bytes:
        """Code generation alone. The text is explicit vector code, and LLVM's optimiser leaks."""
        with (
            self.binding.create_context() as context,
            self.binding.parse_assembly(text, context) as module,
        ):
            module.triple, module.data_layout = self.machine.triple, str(self.machine.target_data)
            module.verify()
            return self.machine.emit_object(module)

    def link(self, machine_code: bytes) -> Any:
        """A symbol that the process lacks is an exception here, not a crash at the first call."""
        library = (
            self.binding.JITLibraryBuilder().add_object_img(machine_code).add_current_process()
        )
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

    def __init__(self, text: str) -> None:
        with _lock:
            while _dropped:
                del _libraries[_dropped.pop()]
            library = _libraries[weakref.ref(self, _dropped.append)] = _host().load(text)
            self.address: int = library["kernel"]
            self.call = _SIGNATURE(self.address)


@lru_cache(maxsize=MOST_KERNELS)
def compiled(structure: Structure) -> Kernel:
    with _lock:
        return Kernel(kernel_text(structure, _host().vector_bytes))


@cache
def routine(text: Callable[[Any], str], variant: Hashable) -> Kernel:
    return Kernel(text(variant))


@cache
def driver() -> Kernel:
    return Kernel(driver_text())


@cache
def loop_driver() -> Kernel:
    return Kernel(loop_driver_text())
