"""Reports for people and for CI: the terminal, HTML, JUnit, Markdown and CSV. Each view loads on its own."""
