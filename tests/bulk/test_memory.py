import pytest

from benchmarks.predict_memory import peak_megabytes


@pytest.mark.parametrize("formats", ["jsonl:csv", "csv:jsonl", "parquet:parquet"])
def test_ten_times_the_rows_take_the_same_memory(bundle, formats):
    """The larger input has 48 MB, which is about a fifth of the peak, or more."""
    few, many = (peak_megabytes(str(bundle), rows, formats, 32_000) for rows in (150, 1_500))
    assert many < 1.1 * few
