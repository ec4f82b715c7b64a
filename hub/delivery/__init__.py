"""Telling other systems: the FTP archive and the status socket. Neither ever holds up a run."""
