"""Tables as people keep them: CSV, xlsx and Markdown."""
