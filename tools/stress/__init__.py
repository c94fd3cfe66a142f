"""A stress test: readers compare index scans with sequential scans while writers churn."""
