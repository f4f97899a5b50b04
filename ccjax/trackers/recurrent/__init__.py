"""The recurrent chart tracker: a chart of the history of received powers (eq. 10 and 12)."""
