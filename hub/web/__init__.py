"""The ways in, all on one port: the classic socket and the HTTP routes."""
