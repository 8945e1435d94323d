"""The SQLite store. It is the only queue, so a restart carries on where the last commit left off."""
