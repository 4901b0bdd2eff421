"""Text to readings: the unit sequences that a keyword or a transcript may be spoken as."""
