"""The report: one self-contained HTML file, with inline styles, scripts and data."""
