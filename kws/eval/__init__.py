"""Metrics, reports and drawings that show how well the spotter does, and why."""
