"""The report: one document, rendered as HTML, as Markdown and for a terminal."""
