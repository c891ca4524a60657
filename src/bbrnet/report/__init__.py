"""Plain records in, figures and HTML out."""
