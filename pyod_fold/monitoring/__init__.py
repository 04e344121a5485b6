"""Alarms, live and in tables, with their rules, explanations and plots."""
