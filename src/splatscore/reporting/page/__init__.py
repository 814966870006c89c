"""One self-contained HTML page for any mix of answers."""
