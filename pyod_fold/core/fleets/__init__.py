"""Many lone series at once. A short series or a live row costs little but the calls it takes."""
