"""The MRC head: one question for each label, answered by spans that may nest."""
