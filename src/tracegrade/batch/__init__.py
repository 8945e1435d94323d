"""Inputs of any size in flat memory: spans are partitioned by trace, and each partition is worked on by itself."""
