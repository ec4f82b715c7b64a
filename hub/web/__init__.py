"""The ways in: the routes, the sockets and the console on one port, and notebooks on another."""
