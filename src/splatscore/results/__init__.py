"""Every kind of answer that a command returns."""
