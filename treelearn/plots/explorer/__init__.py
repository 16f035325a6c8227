"""The interactive tree diagram: one offline component for HTML files, notebooks and the report."""
