"""The heads, which turn a model's outputs into spans and gold spans into its targets."""
