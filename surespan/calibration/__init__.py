"""Fitting a calibration, which `surespan.confidence` then applies.

There is one function for each source: `labels.fit_labels`, `verdicts.fit_verdicts` and
`preset.with_preset`. Each takes an extractor, and none reads or writes a file.
"""
