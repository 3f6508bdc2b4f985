"""Other runtimes' Python interfaces, so that a script need change only its import."""
