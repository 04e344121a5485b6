"""Views: each measures, window by window and channel by channel, one way of being unusual."""
