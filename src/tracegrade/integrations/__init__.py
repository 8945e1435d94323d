"""Bridges to other libraries. Import the one you need: each has an extra of its own."""
