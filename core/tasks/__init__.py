"""The calls that users make. None imports another."""
