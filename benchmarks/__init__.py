"""Benchmarks that time lipkit and its fastest peer in the same run. See docs/benchmarks.md."""
