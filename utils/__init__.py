"""Plumbing that knows nothing of speech, on the standard library alone: set-up, stages, jobs and logs."""
