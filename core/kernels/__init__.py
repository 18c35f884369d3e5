"""What is there for speed alone: compiling, vectors, the layout and the sweep."""
