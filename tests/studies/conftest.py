from in_process import in_process, undrawn

__all__ = ["in_process", "undrawn"]
