"""Fuzzes the statements that need only the first rows of an order, or of each group."""
