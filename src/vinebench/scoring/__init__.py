"""Metrics, and the scores of a study's trials or of another tool's masks."""
