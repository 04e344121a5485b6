"""The methods. Each chooses views, risk dynamics and a threshold rule."""
