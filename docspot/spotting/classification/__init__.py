"""The network that gives each detection a logit: `patches` builds its input, `match_classifier` runs it."""
