"""Shows that the tests can fail, by removing each safety check from a copy of the source."""
