"""Launches recorded with their data: storing, replaying and comparing them."""
