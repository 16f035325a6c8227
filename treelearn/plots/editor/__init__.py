"""The interactive notebook widget of the tree editor."""
