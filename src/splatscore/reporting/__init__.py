"""Show answers as tables, documents, an HTML page and figures."""
