"""The hub's copy of each rank's log, and the ways to read it."""
