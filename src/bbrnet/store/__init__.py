"""The model folder: lock, atomic commits, erasure."""
