"""The C library that Python and NumPy use."""

import ctypes
import os

# A Windows process may hold several, and the older ones give other results.
C_LIBRARY = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
