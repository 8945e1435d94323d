"""Questions about many runs, each answered once as plain data: totals, problems and changes."""
