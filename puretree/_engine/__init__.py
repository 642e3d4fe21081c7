"""Compiled loops that reach the definition's answers fast. Every speed trick lives here."""
