"""Results, in the format and geometry of their inputs."""
