"""Proposing fits, and choosing among them."""
