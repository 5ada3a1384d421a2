"""Training samples: generated pages, symbol libraries and labeled sets of real drawings."""
