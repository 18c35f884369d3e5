"""Filling in missing node labels: the task, and a file for each method."""
