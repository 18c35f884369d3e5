"""Whether groups beat chance, which phase a model is in, and the sentences that say so."""
