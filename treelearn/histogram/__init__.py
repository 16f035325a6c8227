"""Feature binning, contingency tables (sorted values x class weights), impurity criteria and threshold search."""
