"""Where a job's survey comes from, and how models and runs are stored."""
