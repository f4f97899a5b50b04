"""The trackers that the chart trackers are scored against."""
