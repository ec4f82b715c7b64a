"""The port on which debug runs' notebooks are served, which is another origin than the hub's own."""
