"""Priority scores, memory selection, samplers, losses, and the table of methods."""
