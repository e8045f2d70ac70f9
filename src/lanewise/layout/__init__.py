"""Broadcasting, axis order and overlap: integers in, plans out."""
