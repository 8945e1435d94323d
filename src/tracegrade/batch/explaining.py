"""Sources to what changed in them."""
