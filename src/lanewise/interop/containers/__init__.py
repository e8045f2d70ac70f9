"""Libraries whose objects hold arrays: with a mask, with labels, or in chunks."""
