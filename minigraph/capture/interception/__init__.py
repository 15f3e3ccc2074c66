"""Intercepting what a traced function reads and writes outside itself.

NumPy's dispatch never hears of `np.zeros(n)` or `TABLE[t]`, nor does anybody of `self.t += 1`. So
a trace gives each outside value a substitute: a copy for a user's function, a stand-in that makes
tensors for NumPy, and for an object a proxy that logs reads and defers writes. Nothing is patched.
"""
