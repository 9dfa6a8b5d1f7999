"""Seeded GPU programs, each with one planted fault or hang."""
