"""Reports as web pages, and in the terminal."""
