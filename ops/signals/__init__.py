"""Fourier transforms, convolution and interpolation."""
