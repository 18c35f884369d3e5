"""Reading and writing what people have: files, tables and Python objects."""
