"""Fitting one model to one graph: belief propagation and EM, exact moves and merges, the spectrum."""
