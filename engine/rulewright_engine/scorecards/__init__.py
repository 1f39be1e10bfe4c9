"""What all scorecards share, whatever they predict: their print, look-up tables and reasons."""
