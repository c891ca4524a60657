"""The public model: train, update, verdict, predict, export."""
