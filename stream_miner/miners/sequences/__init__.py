"""Sequences (RE-SPaM++): frequent series of stops, under a query."""
