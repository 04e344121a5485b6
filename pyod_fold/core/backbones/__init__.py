"""Backbones: frozen forecasters that FOLD probes."""
