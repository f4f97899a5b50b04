"""Arrays, codebooks, the multipath channel and what spoils a reading (eq. 1–9)."""
