"""Reports in the terminal, and the page of a check."""
