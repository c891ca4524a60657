"""One loop for every method and preset."""
