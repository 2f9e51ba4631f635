"""The commands that take a trained model to a bundle, and measure it."""
