"""The three methods. Each chooses views, risk dynamics and a threshold rule."""
