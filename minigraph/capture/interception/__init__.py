"""The view through which a traced function sees all that lies outside it.

NumPy's dispatch never hears of `np.zeros(n)` or `TABLE[t]`, nor does anybody of `self.t += 1`. So
a trace runs copies of the user's functions, in which NumPy is a stand-in that makes tensors, and
each outside object is a proxy that notes reads and holds writes back. No module is ever patched.
"""
