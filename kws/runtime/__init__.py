"""Enrol, score and spot with an exported model, without torch."""
