"""JAX: a kernel is a primitive, which XLA runs through one foreign function.

`calls` is the entry point. `typed` types a job, `primitive` and `derivatives` give it JAX's
transformations, `sharding` runs it on each device's shard, and `launching` hands it to XLA.
"""

import jax

from lanewise.versions import require

require(jax)
