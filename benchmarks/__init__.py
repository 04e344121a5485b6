"""Scripts behind every figure in the docs. Run them as `python -m benchmarks.NAME`."""
