"""Algorithms, replay, the trainer and export."""
