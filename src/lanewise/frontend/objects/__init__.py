"""What Python's objects, containers and own functions mean inside a kernel."""
