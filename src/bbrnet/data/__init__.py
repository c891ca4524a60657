"""Sites, layouts, file readers, the frame cache and phantoms."""
