"""The public functions that are no more than a simple way into the layers below. `explorer` offers them by name."""
