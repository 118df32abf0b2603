"""The loop, selection, halls of fame, averaging and the toolboxes that compose them."""
