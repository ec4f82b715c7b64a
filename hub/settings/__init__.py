"""The options of `trainhub serve`, a file per section, and how they are read."""
