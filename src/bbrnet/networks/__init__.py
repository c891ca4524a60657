"""Dual-head U-Nets and adapters."""
