"""Telling other systems: the FTP archive, the status socket and webhooks. None ever holds up a run."""
