"""The view through which a traced function sees its globals, closures and objects.

NumPy's dispatch never hears of `np.zeros(n)` or `TABLE[t]`. So a trace runs copies of the user's
functions, in which NumPy is a stand-in that makes tensors, and captured arrays are read-only
tensors. No module, NumPy or the user's, is ever patched.
"""
