"""The study of "Modeling Rule Precision" (Fürnkranz)."""
