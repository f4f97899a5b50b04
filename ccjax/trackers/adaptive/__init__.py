"""The tracker that needs no survey: it learns the site as it serves."""
