"""Checks that code built for other processors gives this one's bits."""
