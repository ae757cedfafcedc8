"""Other layouts of labelled photos, turned into a manifest with masks of 0, 1 and 2."""
