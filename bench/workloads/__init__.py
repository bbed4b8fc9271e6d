"""Families of workloads. Every module here is imported, and registers its own."""
