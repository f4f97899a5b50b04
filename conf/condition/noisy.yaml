reading_error_db: 2
