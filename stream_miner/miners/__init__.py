"""The miners. They share one interface and do not import each other."""
