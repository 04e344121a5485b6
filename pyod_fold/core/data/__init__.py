"""From rows as read to standardised blocks, and windows over them."""
