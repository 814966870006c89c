"""Figures for a paper, as PDF files."""
