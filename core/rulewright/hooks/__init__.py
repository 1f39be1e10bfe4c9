"""The hooks, the registry of what plugins offer through them, and the checks on their settings."""
