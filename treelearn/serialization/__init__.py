"""The model file format: its records, and saving and loading them."""
