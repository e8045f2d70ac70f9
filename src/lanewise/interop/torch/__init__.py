"""Calls that PyTorch must see: for autograd, a transform, a tracer or a device mesh.

`calls`, `sharded` and `dynamo` are the ways in. They describe a call as a `job`, which `autograd`
records and `launching` runs, directly or through the `operator` that tracers understand.
"""
