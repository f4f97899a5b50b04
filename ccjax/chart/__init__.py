"""The triplet autoencoder chart (eq. 17–24) and its quality."""
