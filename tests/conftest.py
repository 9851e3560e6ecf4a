import os

# The tests' matrices are small and the tests run side by side, so BLAS's own threads only contend.
os.environ.setdefault("OMP_NUM_THREADS", "1")
