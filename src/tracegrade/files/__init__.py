"""Files that people write or keep: settings, spreadsheet cells and outputs."""
