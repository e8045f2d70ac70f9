"""The CPU and the GPUs: each turns a program and a layout into a plan."""
