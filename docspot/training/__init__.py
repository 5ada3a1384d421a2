"""Trains the shipped networks and fits the score. Only this package imports PyTorch."""
