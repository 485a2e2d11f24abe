"""The run folder: its settings, episode log, checkpoints and metrics."""
