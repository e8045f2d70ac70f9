"""Calls that PyTorch must see: for autograd, a transform, a tracer or a device mesh.

`calls`, `sharded` and `dynamo` are the entry points. `autograd` records a job, and `launching` runs
it, directly or through the `operator` that tracers understand.
"""
