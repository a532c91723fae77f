"""All that knows numba's internals: the decorators that compile kernels, their cache, and steps that kernels share."""
