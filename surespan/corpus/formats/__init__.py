"""One module for each way that other tools lay out labelled text."""
