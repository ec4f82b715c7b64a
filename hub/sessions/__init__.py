"""The use cases, who may do what, and the loops that carry each run from the queue to its end."""
