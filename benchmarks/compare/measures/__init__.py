"""Each measure yields rows of the table."""
