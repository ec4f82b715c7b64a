"""Wiring: the only package that names a concrete pool."""
