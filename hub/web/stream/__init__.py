"""The stream: a socket with every rank's log in chunks, which can be resumed at any byte."""
