"""Which waiting runs start, and on which nodes. Pure: a snapshot goes in, decisions come out."""
