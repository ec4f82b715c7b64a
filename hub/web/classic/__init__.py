"""The socket of the classic consoles. Nothing outside it knows their codes."""
