"""The Python client. Its public names are those that the `trainhub` package exports."""
