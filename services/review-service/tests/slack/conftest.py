from reach_office import office

__all__ = ["office"]
