"""An op of your own, which fuses with its neighbours because it has a `lower` rule."""

import numpy as np

import minigraph as mg

soft_clip = mg.register_op(
    "soft_clip",
    dtypes=[mg.float32, mg.float64],
    attrs={"limit": 1.0},
    infer_shape=lambda x, limit: x.shape,
    infer_dtype=lambda x, limit: x.dtype,
    kernel=lambda x, limit: limit * np.tanh(x / limit),
    lower=lambda x, limit: limit * mg.tanh(x / limit),
)


@mg.jit
def overdrive(samples, gain):
    return soft_clip(samples * gain, limit=0.8) / 0.8


wave = np.sin(np.linspace(0, 20, 1000, dtype=np.float32))
print(overdrive.plan(wave, 4.0))
np.testing.assert_allclose(overdrive(wave, 4.0), np.tanh(wave * 5), atol=1e-6)
