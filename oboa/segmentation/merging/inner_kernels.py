"""How the helpers of merging's kernels are compiled."""

from functools import partial
from typing import Any

import numpy as np

from oboa.runtime.kernels import kernel

# Only other kernels can call these helpers. They may allocate nothing, since they skip reference counting.
inner = partial(kernel, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)
inlined = partial(inner, forceinline=True)

# Counters are unsigned, which spares every index numba's test for negative values.
unsigned: Any = np.uint64
signed: Any = np.int64
