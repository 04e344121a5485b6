"""Alarm tables, explanations and plots."""
