"""`trainhub demo`: a whole site in one process, and a console that trains a model on it."""
