"""Jobs on the command line, in this process: no server, no database, and nothing stored."""
