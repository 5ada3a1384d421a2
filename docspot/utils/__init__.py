"""Helpers that several stages share: array types, serialization, geometry, images, names, files."""
