"""Writing results: tables in the format that a file's extension names, and HTML reports."""
