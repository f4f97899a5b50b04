reading_step_db: 1
