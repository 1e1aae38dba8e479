"""Choose a filter for a model and its data, with no number picked by hand."""
