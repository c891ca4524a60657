"""Dice, distances, volumes and intervals."""
