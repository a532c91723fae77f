"""Events and files."""
