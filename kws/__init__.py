"""Open-vocabulary keyword spotting for Mandarin and English."""
