"""What kernels are built from: the compiler settings, shared memory, instructions and hashes."""
