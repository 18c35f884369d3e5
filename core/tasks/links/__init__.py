"""Which links are missing, and which look wrong."""
