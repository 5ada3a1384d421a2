"""Builders of inputs, and other helpers that tests share."""
