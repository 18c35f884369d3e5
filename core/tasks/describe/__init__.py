"""Say what each group is."""
